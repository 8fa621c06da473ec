"""`toposom compare`: which of many runs' models is more like cortex, and at what depth."""
