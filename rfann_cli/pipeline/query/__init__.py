"""The inputs at which a model is evaluated: `--at` grids, input files, and their units."""
