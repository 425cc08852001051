"""Subsampling indices, and generating points on a range."""

import numpy as np

from rfann_cli.data.table import Array


def subsample_evenly(count: int, max_count: int) -> Array:
    """Return at most `max_count` evenly spaced indices from 0 to `count - 1`."""
    return np.linspace(0, count - 1, min(count, max_count)).round().astype(int)


def subsample_randomly(count: int, max_count: int) -> Array:
    """Return at most `max_count` sorted random indices below `count`, with a fixed seed."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, max_count), replace=False))


def generate_points(low: float, high: float, count: int, log: bool) -> Array:
    """Return `count` points from `low` to `high`, in equal steps or, with `log`, equal ratios."""
    return np.geomspace(low, high, count) if log else np.linspace(low, high, count)
