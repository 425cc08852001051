"""Estimators: each is a `model:` section of the config, whose `fit` returns a model."""
