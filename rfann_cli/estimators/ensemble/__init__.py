"""Ensembles of networks: their architecture, aggregation and ripple correction."""
