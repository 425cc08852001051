"""The peers of `benchmarks/optimizing.py`. This module does not import rfann.

Each searches the unit cube from its centre, through a function that returns every limit's margin at
every frequency, and that raises `SearchEnded` at the first design that meets them all.
"""

import contextlib
import math
import warnings
from collections.abc import Callable
from functools import cache

import numpy as np
from design_problems import Problem

MarginFunction = Callable[[np.ndarray], list[np.ndarray]]


class SearchEnded(Exception):
    """The goals are met, or the budget is spent."""


def count_peer_runs(peer: str, problem: Problem, seed: int, max_run_count: int) -> float:
    """Return the number of distinct designs solved until the goals are met, or else infinity."""
    low, high = problem.draw_ranges(seed).T
    results = []

    @cache
    def compute_margins(point: tuple[float, ...]) -> list[np.ndarray]:
        margins = problem.compute_margins(low + (high - low) * np.clip(point, 0, 1))
        results.append(np.concatenate(margins).min() >= 0)
        if results[-1] or len(results) == max_run_count:
            raise SearchEnded
        return margins

    with contextlib.suppress(SearchEnded), warnings.catch_warnings(action="ignore"):
        PEERS[peer](lambda point: compute_margins(tuple(point)), len(low), seed)
    return len(results) if results[-1] else math.inf


def compute_violation(margins: list[np.ndarray]) -> float:
    """Return the sum over the limits of the RMS violation."""
    return sum(np.sqrt(np.mean(np.minimum(each, 0) ** 2)) for each in margins)


def run_cobyqa(compute_margins: MarginFunction, variable_count: int, seed: int) -> None:
    """COBYQA with one constraint for each margin. It restarts at random if it converges."""
    from scipy.optimize import NonlinearConstraint, minimize

    # Aiming slightly inside the limits keeps it from converging to them from outside.
    constraint = NonlinearConstraint(lambda x: np.concatenate(compute_margins(x)), 0.05, np.inf)
    start, rng = np.full(variable_count, 0.5), np.random.default_rng(seed)
    while True:
        minimize(
            lambda _: 0.0,
            start,
            method="COBYQA",
            bounds=[(0, 1)] * variable_count,
            constraints=constraint,
            options={"initial_tr_radius": 0.25, "final_tr_radius": 1e-3},
        )
        start = rng.uniform(0.25, 0.75, variable_count)


def run_cma_es(compute_margins: MarginFunction, variable_count: int, seed: int) -> None:
    """CMA-ES on the total violation."""
    import cma

    options = {"bounds": [0, 1], "seed": seed + 1, "verbose": -9}
    start = np.full(variable_count, 0.5)
    cma.fmin2(lambda x: compute_violation(compute_margins(x)), start, 0.2, options, restarts=9)


def run_turbo(compute_margins: MarginFunction, variable_count: int, seed: int) -> None:
    """Trust-region Bayesian optimization with constraints (SCBO), one design at a time.

    Each limit's worst margin has its own Gaussian process. Thompson sampling selects the candidate
    with the least total violation.
    """
    import torch
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from gpytorch.mlls import ExactMarginalLogLikelihood

    def evaluate_point(point: torch.Tensor) -> torch.Tensor:
        margins = torch.tensor([each.min() for each in compute_margins(point.numpy())])
        return margins.sign() * margins.abs().log1p()  # SCBO's bilog transform

    torch.manual_seed(seed)
    sobol = torch.quasirandom.SobolEngine(variable_count, scramble=True, seed=seed)
    while True:
        x = sobol.draw(2 * variable_count, dtype=torch.double)
        x[0] = 0.5
        y = torch.stack([evaluate_point(point) for point in x])
        length, streak = 0.8, 0
        while length > 0.5**7:
            model = SingleTaskGP(x, y)
            fit_gpytorch_mll(
                ExactMarginalLogLikelihood(model.likelihood, model),
                optimizer_kwargs={"options": {"maxiter": 15}},
            )
            best_score, best_index = y.clamp(max=0).sum(dim=1).max(dim=0)
            steps = length * (sobol.draw(500, dtype=torch.double) - 0.5)
            candidates = (x[best_index] + steps).clamp(0, 1)
            with torch.no_grad():
                sample = model.posterior(candidates).rsample()[0]
            point = candidates[
                (sample.clamp(max=0).sum(dim=1) + 1e-6 * sample.amin(dim=1)).argmax()
            ]
            x, y = torch.vstack([x, point]), torch.vstack([y, evaluate_point(point)])
            is_success = y[-1].clamp(max=0).sum() > best_score
            streak = max(streak, 0) + 1 if is_success else min(streak, 0) - 1
            if streak in (3, -max(4, variable_count)):
                length, streak = min(2 * length, 1.6) if is_success else length / 2, 0


PEERS = {"COBYQA": run_cobyqa, "CMA-ES": run_cma_es, "BoTorch": run_turbo}
