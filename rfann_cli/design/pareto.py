"""The trade-off between objectives, by the epsilon-constraint method.

Each objective is first optimized alone, which gives the ends of the front. The first is then
optimized again for several lower limits on the others. Unlike a weighted sum, this also finds the
concave parts of a front. A `gain` is an objective's worst value, negated if it is to be minimized.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.design.goals import Interval
from rfann_cli.design.optimizer import optimize_design, optimize_study
from rfann_cli.design.study import Study
from rfann_cli.design.targets import Target
from rfann_cli.utils.errors import SettingError

_RESOLUTION = 0.005  # of the front's extent in each objective


def generate_subproblems(
    targets: Sequence[Target], point_count: int, list_gains: Callable[[int], Array]
) -> Iterator[list[Target]]:
    """Yield about `point_count` lists of targets, each with one objective, to be solved in turn.

    `list_gains` returns the (designs, objectives) gains of the feasible designs that the first
    so many subproblems have found.
    """
    from scipy.stats import qmc

    limits = [target for target in targets if target.goal.limits]
    first, *others = objectives = [target for target in targets if not target.goal.limits]
    for number, objective in enumerate(objectives, 1):
        yield [*limits, objective]
        if not len(gains := list_gains(number)):
            return
    front = gains[find_front(gains)]
    lowest, highest = front.min(axis=0)[1:], front.max(axis=0)[1:]
    count = max(point_count - len(objectives) + 1, 1) * (len(front) > 1)
    # The gaps between sorted uniform numbers are uniform on the simplex.
    points = qmc.Halton(len(others), scramble=False).random(count + 1)[1:]
    # The last subproblem repeats an end of the front, where the first objective was left free.
    points[:, 0] = np.linspace(0, 1 - _RESOLUTION / 5, count + 1)[1:]
    for fractions in np.diff(np.sort(points), prepend=0):
        levels = lowest + fractions * (highest - lowest)
        yield [*limits, *map(_convert_to_limit, others, levels, strict=True), first]


def trace_model_front(study: Study) -> dict[str, Any]:
    """Return the results of `rfann optimize --pareto` on the study's model alone."""
    response, space, spec = study.build_response(), study.build_space(), study.spec
    is_objective = np.array([not target.goal.limits for target in response.targets])
    designs: list[Array] = []
    gains: list[Array] = []
    for targets in generate_subproblems(
        response.targets, spec.front_points, lambda _: np.array(gains)
    ):
        design = optimize_design(replace(response, targets=targets), space, spec.starts, spec.seed)
        margins = response.compute_margins(design[:, None])[:, 0]
        is_valid = np.isfinite(margins).all() and not response.find_excluded(design[:, None]).any()
        if is_valid and (margins[~is_objective] >= 0).all():
            designs.append(design)
            gains.append(margins[is_objective])
    indices: Any = find_front(np.array(gains)) if gains else []
    front = [study.describe_optimum(response, designs[i]) | {"confirmed": False} for i in indices]
    return optimize_study(study) | {"front": front}


def require_objectives(directions: Sequence[int]) -> None:
    """Raise SettingError unless the goals' `directions` include two objectives."""
    if (count := np.count_nonzero(directions)) < 2:
        raise SettingError(
            "goals", f"--pareto needs two objectives, such as 'maximise Q', but there are {count}"
        )


def find_front(gains: Array) -> Array:
    """Return the indices of the rows of `gains` on the front, in order of the first objective.

    A design that is better than another by a negligible amount alone counts as dominated.
    """
    indices = _remove_dominated(gains, 0)
    spans = np.ptp(gains[indices], axis=0)
    indices = indices[_remove_dominated(gains[indices] / np.where(spans, spans, 1), _RESOLUTION)]
    order = np.argsort(-gains[indices, 0])
    return indices[order]


def _remove_dominated(gains: Array, tolerance: float) -> Array:
    indices: list[int] = []
    totals = gains.sum(axis=1)
    for index in np.lexsort([*-gains.T, -totals]).tolist():
        is_as_good = gains[indices] >= gains[index] - tolerance
        if not is_as_good.all(axis=1).any():
            indices.append(index)
    return np.array(indices, int)


def _convert_to_limit(objective: Target, min_gain: float) -> Target:
    low, high = (min_gain, np.inf) if objective.goal.direction > 0 else (-np.inf, -min_gain)
    goal = replace(objective.goal, limits=Interval(low, high, objective.quantity.unit), direction=0)
    return replace(objective, goal=goal)
