"""Inferring which columns of a table are inputs, where its files do not declare them."""
