"""Selecting an RLC network's order: it grows greedily until it fits one design.

The band widens in steps from its low end, so that each new resonator starts just above the part
that is already fitted. Then the error is made relative to the absorbed power, and more elements are
added while they pay.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.estimators.state_space.dc import compute_admittance
from rfann_cli.estimators.state_space.rlc.objective import RlcObjective
from rfann_cli.estimators.state_space.rlc.optimizer import Prior, minimize_loss
from rfann_cli.estimators.state_space.rlc.parameters import Parameterization, ParameterKey
from rfann_cli.estimators.state_space.sweeps import Sweeps
from rfann_cli.training.budget import Budget

PLAIN_FLOOR, POWER_FLOOR = 1.0, 0.01  # see `RlcObjective`
PLAIN_TARGET_ERROR, POWER_TARGET_ERROR = 0.01, 1e-3
JOINT_TARGET_ERROR, PROBE_STEPS = 2e-3, 3  # of all designs; too few steps to move other elements
LARGE_BLOCK_SIZE, LARGE_TARGET_ERROR, MAX_BLOCK_SIZE = 200, 0.01, 500  # in parameters
MAX_PARAMETERS_PER_PORT = 600
ACCEPTED_RATIO, MIN_USEFUL_RATIO = 0.7, 0.85  # the error after an addition, over that before
TRIAL_STEPS, REFINEMENT_STEPS, PRIOR_RATIO = 12, 20, 0.3
BAND_STEP = 1.0  # the change of S, for each port, by which the band widens
MIN_BAND_POINTS = 5
INITIAL_COUPLING, INITIAL_LOG_LOSS = 0.1, -2.5


class DesignFit(NamedTuple):
    parameterization: Parameterization
    parameters: Array
    """(parameters,)"""
    error: float


def list_band_limits(sweep: Sweeps) -> list[float]:
    """Return the upper ends of ever wider bands, for one design. The last is infinite."""
    changes = np.linalg.norm(np.diff(sweep.to_matrices(sweep.values)[0], axis=0), axis=(1, 2))
    distances = np.cumsum(changes) / np.sqrt(sweep.port_count)
    ends = 1 + np.searchsorted(distances, np.arange(BAND_STEP, distances[-1] - 0.5, BAND_STEP))
    return [*sweep.s.imag[0, np.unique(ends[ends >= MIN_BAND_POINTS])].tolist(), np.inf]


@dataclass
class OrderSelection:
    sweep: Sweeps
    """One design."""
    rng: np.random.Generator
    budget: Budget

    def run(self, initial: Parameterization) -> tuple[DesignFit, float]:
        """Return the fit, and its plain RMS error in S."""
        fit = self._extend(None, initial, float(self.sweep.s.imag.max()))
        for limit in list_band_limits(self.sweep):
            fit = self._grow(fit, self.sweep.limit_band(limit), PLAIN_FLOOR, PLAIN_TARGET_ERROR)
        if initial.is_dense:
            fit = self._grow(fit, self.sweep, POWER_FLOOR, POWER_TARGET_ERROR)
        return fit, self._refine(fit, self.sweep, PLAIN_FLOOR, 0).error

    def propose_extension(self, fit: DesignFit) -> DesignFit | None:
        """Return the addition to `fit` that helps this design most, before it is trained.

        Return None if the error of `fit` is low enough, or if it may not grow.
        """
        if self._is_finished(fit, self.sweep, JOINT_TARGET_ERROR):
            return None
        return min(
            self._generate_extensions(fit, self.sweep),
            key=lambda extended: self._refine(extended, self.sweep, POWER_FLOOR, PROBE_STEPS).error,
        )

    def _grow(self, fit: DesignFit, sweep: Sweeps, floor: float, target_error: float) -> DesignFit:
        fit = self._refine(fit, sweep, floor, REFINEMENT_STEPS)
        while not (self._is_finished(fit, sweep, target_error) or self.budget.is_expired):
            trials = []
            for extended in self._generate_extensions(fit, sweep):
                trials.append(self._refine(extended, sweep, floor, TRIAL_STEPS))
                if trials[-1].error < ACCEPTED_RATIO * fit.error:
                    break
            best = min(trials, key=lambda trial: trial.error)
            best = self._refine(best, sweep, floor, REFINEMENT_STEPS)
            if not best.error < MIN_USEFUL_RATIO * fit.error:
                break
            fit = best
        return fit

    def _is_finished(self, fit: DesignFit, sweep: Sweeps, target_error: float) -> bool:
        """Return whether `fit` is accurate enough for its size, or may not grow further."""
        count, block_size = len(fit.parameters), len(fit.parameterization.blocks[0].indices)
        is_large = count > LARGE_BLOCK_SIZE
        return bool(
            fit.error <= max(target_error, is_large * LARGE_TARGET_ERROR)
            or block_size > MAX_BLOCK_SIZE
            or count > MAX_PARAMETERS_PER_PORT * sweep.port_count
            or count > 2 * sweep.entry_count * np.count_nonzero(sweep.sample_weight)
        )

    def _refine(self, fit: DesignFit, sweep: Sweeps, floor: float, max_steps: int) -> DesignFit:
        objective = RlcObjective.build(fit.parameterization, sweep, floor)
        prior = Prior(fit.parameters, np.eye(1), PRIOR_RATIO)
        point, _ = minimize_loss(objective, fit.parameters[None], prior, max_steps, self.budget)
        return DesignFit(fit.parameterization, point.parameters[0], float(np.sqrt(point.loss)))

    def _generate_extensions(self, fit: DesignFit, sweep: Sweeps) -> Iterator[DesignFit]:
        """Yield `fit` with one more resonator for each conductor, or one more term of losses."""
        network, top = fit.parameterization.network, sweep.s.imag[sweep.is_in_band].max()
        resonator_count = network.resonators + int(fit.parameterization.groups.max()) + 1
        extensions = [
            ({"resonators": resonator_count}, 1.5 * top),
            ({"shunt_terms": network.shunt_terms + 1}, top),
            ({"series_terms": network.series_terms + 1}, top),
            ({"resonators": resonator_count}, 0.75 * top),
        ]
        for counts, frequency in extensions:
            if network.branches or "series_terms" not in counts:
                extended = network.model_validate(network.model_dump() | counts)
                yield self._extend(fit, replace(fit.parameterization, network=extended), frequency)

    def _extend(
        self, fit: DesignFit | None, layout: Parameterization, frequency: float
    ) -> DesignFit:
        """Return the parameters of `fit` in `layout`. New resonators are near `frequency`."""
        known = dict(zip(fit.parameterization.keys, fit.parameters, strict=True)) if fit else {}
        known = known or self._estimate_branches(layout)
        is_within_conductor = np.equal(*layout.group_pairs)
        parameters = INITIAL_COUPLING * self.rng.normal(size=len(layout.keys)) * is_within_conductor
        for index, key in enumerate(layout.keys):
            if key in known:
                parameters[index] = known[key]
            elif key.row is None:
                poles = [
                    np.exp(-2 * value)
                    for (term, row, _), value in zip(layout.keys[:index], parameters, strict=False)
                    if row is None and term[0] == key.term[0] and term != key.term
                ]
                parameters[index] -= np.log(self._propose_pole(layout, key.term, poles)) / 2
            elif key.row == key.column:
                is_storage = key.term in ("C", "L")
                parameters[index] = -np.log(frequency) / 2 if is_storage else INITIAL_LOG_LOSS
                if key.term == "C" and not fit:  # a port's capacitance starts small
                    parameters[index] -= 1
        return DesignFit(layout, parameters, np.inf)

    def _estimate_branches(self, layout: Parameterization) -> dict[ParameterKey, float]:
        """Return the parameters of each branch's L and R, from the lowest frequency above DC."""
        point = int(np.argmax(self.sweep.is_in_band[0]))
        admittance = compute_admittance(self.sweep.to_matrices(self.sweep.values)[0, point])
        inverse = np.linalg.pinv(layout.network.incidence)
        impedances = 1 / (np.diagonal(inverse @ admittance @ inverse.T) + 1e-9)
        frequencies, estimates = self.sweep.s.imag[0], {}
        for index, impedance in enumerate(impedances):
            inductance = max(impedance.imag / frequencies[point], 0.01 / frequencies.max())
            estimates[ParameterKey("L", index, index)] = np.log(inductance) / 2
            estimates[ParameterKey("R", index, index)] = (
                np.log(max(impedance.real, 1e-4) / inductance) / 2
            )
        return estimates

    def _propose_pole(self, layout: Parameterization, term: str, poles: list[float]) -> float:
        """Return the middle of the widest gap between `poles`, measured by the samples' weight."""
        is_in_band = self.sweep.is_in_band
        frequencies, weights = self.sweep.s.imag[is_in_band], self.sweep.sample_weight[is_in_band]
        if layout.resistances and term == "Z0":  # it joins a given DC resistance to the band
            return float(frequencies[0]) / 3
        fractions = np.cumsum(weights) / weights.sum()
        edges = np.sort(np.r_[0, np.interp(poles, frequencies, fractions), 1])
        quantile = edges[np.diff(edges).argmax() :][:2].mean()
        return float(np.interp(quantile, fractions, frequencies))
