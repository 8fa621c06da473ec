"""The self-organizing map: grid, codebook, initialization, learning rules and fit quality."""
