"""Pure functions from arrays to Matplotlib figures.

But for `raster`, they import neither torch nor SciPy, so that a second process starts quickly.
"""
