"""Fitting weights to data: objectives, optimizers, the training loop and its budget."""
