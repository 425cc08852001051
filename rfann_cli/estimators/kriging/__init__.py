"""`kind: kriging`: Gaussian process regression, with one process for each output."""
