"""`kind: state-space`: an RLC network, or the best of several restarts of a resonator circuit."""

import itertools
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from rfann_cli.data.table import Subset
from rfann_cli.estimators.base import Estimator
from rfann_cli.estimators.state_space.candidate import Candidate
from rfann_cli.estimators.state_space.coefficient_map import CoefficientMap
from rfann_cli.estimators.state_space.data import (
    MAX_RESONATOR_CIRCUIT_PORTS,
    StateSpaceData,
    get_unsupported_reason,
)
from rfann_cli.estimators.state_space.dc import Resistors
from rfann_cli.estimators.state_space.order_selection import MAX_RESONATORS
from rfann_cli.estimators.state_space.restart import Restart, RestartResult, RestartSettings
from rfann_cli.estimators.state_space.rlc.fit import RlcTraining
from rfann_cli.estimators.state_space.sweeps import Sweeps
from rfann_cli.io.formatting import format_count
from rfann_cli.models.circuit import Circuit
from rfann_cli.models.rlc_network import RlcNetwork
from rfann_cli.models.state_space import StateSpaceModel
from rfann_cli.rf.passivity import MAX_PASSIVITY_VIOLATION
from rfann_cli.training.problem import Problem
from rfann_cli.training.trainer import Trainer
from rfann_cli.utils import concurrency, progress
from rfann_cli.utils.errors import SettingError
from rfann_cli.utils.settings import Number

# Restarts cycle through these pairs of `order_target_error` and `penalty_ratio`.
RESTART_HYPERPARAMETERS = [(3e-4, 0.6), (1.5e-3, 0.1), (1.5e-3, 0.8), (3e-4, 0.2)]
LARGE_PROBLEM_SIZE, LARGE_PORT_COUNT = 1000, 4  # designs * inputs; above either, fewer restarts
LARGE_PROBLEM_RESTART_COUNT = 2
SELECTION_MARGIN, NEGLIGIBLE_ERROR = 1.3, 5e-4  # the ratio and the difference of RMS errors
SUFFICIENT_COIL_ERROR = 0.01  # of an RLC network; above it, a resonator circuit competes
SEARCH_BUDGET_FRACTION = 0.85  # the rest is for the final fit, on the validation designs too
FINAL_ROUND_COUNT = 3


@dataclass(frozen=True, eq=False)
class RestartCandidate(Candidate):
    """The best restart of a resonator circuit in one form, passive or stable."""

    result: RestartResult

    @property
    def name(self) -> str:
        return f"{_get_form_name(self.is_passive)} form"

    def refit(self, trainer: Trainer) -> CoefficientMap:
        data, state = self.data, self.result.state
        symmetrize = state.coefficient_map.circuit.reciprocal
        sweeps = data.build_sweeps(
            symmetrize, data.output_weights, Subset.TRAINING, Subset.VALIDATION
        )
        for _ in range(FINAL_ROUND_COUNT):
            if trainer.budget.is_expired:
                break
            state = state.train_round(sweeps, trainer)
        return state.coefficient_map


class StateSpace(Estimator):
    """A network gives the matrices of a stable linear system, whose response is S."""

    kind: Literal["state-space"] = "state-space"
    supports_loss_settings = True
    rlc: bool | None = None
    """Require or exclude the RLC network, which suits coils; by default validation decides."""
    passive: bool | None = None
    """Require or exclude the passive form; by default it is used unless it is clearly worse."""
    dc: Resistors | None = None
    """The DC equivalent: `open`, `short`, or resistances such as `{1-2: 2 ohm, 2: 1 kohm}`."""
    resonators: Annotated[int, Field(ge=1, le=MAX_RESONATORS)] | None = None
    """Half the number of states of a resonator circuit; by default it is selected from the data."""
    neurons: Annotated[int, Field(ge=0, le=64)] | None = None
    """Hidden neurons in parallel with the affine map; by default set by the number of designs."""
    effort: Annotated[Number, Field(gt=0, le=1000)] = 1.0
    """Scales an RLC network's steps, and the number of a resonator circuit's restarts."""

    def fit(self, problem: Problem, trainer: Trainer) -> StateSpaceModel:
        candidates = self.fit_candidates(problem, trainer)
        model = candidates[0].fit_final_model(trainer)
        progress.log.info("%s", "\n".join(describe_selection(model, candidates)))
        return model

    def fit_candidates(self, problem: Problem, trainer: Trainer) -> list[Candidate]:
        """Fit the forms of circuit that may suit the data, and return the preferred one first."""
        if reason := get_unsupported_reason(problem):
            raise SettingError("model.kind", reason)
        data = StateSpaceData(problem, self.dc)
        if self.passive and data.passivity_violation > MAX_PASSIVITY_VIOLATION:
            raise SettingError(
                "model.passive",
                f"the data has gain or is not reciprocal, by {data.passivity_violation:.2g} RMS in "
                "S; remove this key to use the stable form",
            )
        if data.warm_start and self.passive not in (None, data.warm_start.is_passive):
            raise SettingError("model.passive", "the `train.start_from` model has the other form")
        return self._compare_circuits(data, trainer.split_budget(SEARCH_BUDGET_FRACTION))

    def _compare_circuits(self, data: StateSpaceData, trainer: Trainer) -> list[Candidate]:
        """Fit an RLC network if possible, and resonator circuits unless that is good enough."""
        obstacle = self._find_rlc_obstacle(data, trainer)
        has_many_ports = data.port_count > MAX_RESONATOR_CIRCUIT_PORTS
        is_continued = data.warm_start and isinstance(data.warm_start.circuit, RlcNetwork)
        is_required = bool(self.rlc or has_many_ports or is_continued)
        if obstacle and is_required:
            key = (
                "model.rlc" if self.rlc else "model.kind" if has_many_ports else "train.start_from"
            )
            raise SettingError(key, f"this needs an RLC network, which {obstacle}")
        network = None
        can_validate = data.has_validation_designs or len(data.design_rows) == 1
        if not obstacle and (can_validate or is_required):
            with concurrency.single_threaded_blas:
                network = RlcTraining(data, trainer, self.effort).fit_candidate(is_required)
        if not network:
            return self._fit_resonator_circuits(data, trainer)
        error = network.validation_error
        default_error = SUFFICIENT_COIL_ERROR if network.is_coil else NEGLIGIBLE_ERROR
        if is_required or trainer.budget.is_expired:
            return [network]
        if error <= (trainer.settings.target_error or default_error):
            return [network]
        circuits = self._fit_resonator_circuits(data, trainer)
        other_error = circuits[0].validation_error
        # The network's Q and its DC response are better than an equal error in S suggests.
        is_preferred = network.is_coil or self.dc is not None or not circuits[0].is_passive
        is_worse = (
            _is_significantly_worse(error, other_error) if is_preferred else error > other_error
        )
        return [*circuits, network] if is_worse else [network, *circuits]

    def _find_rlc_obstacle(self, data: StateSpaceData, trainer: Trainer) -> str | None:
        """Return the clause that says why the data or the settings exclude an RLC network."""
        methods = {stage.method for stage in trainer.settings.stages}
        is_excluded_by = {
            "model.rlc: false": self.rlc is False,
            "model.passive: false": self.passive is False,
            "model.resonators": self.resonators,
            "model.neurons": self.neurons is not None,
            "loss.regularisation": data.problem.loss.regularisation not in (None, "bayesian"),
            "train.method": not methods <= {"auto", "levenberg-marquardt"},
            "train.start_from": data.warm_start and isinstance(data.warm_start.circuit, Circuit),
        }
        if key := next((key for key, is_set in is_excluded_by.items() if is_set), None):
            return f"`{key}` excludes"
        if data.passivity_violation > MAX_PASSIVITY_VIOLATION:
            return "cannot fit data that has gain or is not reciprocal"
        return "needs all of S, or its triangle" if np.isnan(data.s_matrices[0]).any() else None

    def _fit_resonator_circuits(self, data: StateSpaceData, trainer: Trainer) -> list[Candidate]:
        if data.warm_start:
            return [self._run_restarts(data, trainer, 0, data.warm_start.is_passive)]
        if self.passive is False or data.passivity_violation > MAX_PASSIVITY_VIOLATION:
            return [self._run_restarts(data, trainer, self.effort, is_passive=False)]
        passive = self._run_restarts(data, trainer, self.effort, is_passive=True)
        if self.passive or not _is_limited_by_passivity(passive, trainer):
            return [passive]
        stable = self._run_restarts(data, trainer, self.effort / 2, is_passive=False)
        if _is_significantly_worse(passive.validation_error, stable.validation_error):
            return [stable, passive]
        return [passive, stable]

    def _run_restarts(
        self, data: StateSpaceData, trainer: Trainer, effort: float, is_passive: bool
    ) -> RestartCandidate:
        model = data.warm_start
        is_reciprocal = model.circuit.reciprocal if model else is_passive or data.is_reciprocal
        training, validation = data.split_sweeps(is_reciprocal, data.output_weights)
        empty_circuit = Circuit(
            ports=training.port_count, resonators=0, passive=is_passive, reciprocal=is_reciprocal
        )
        restarts = [
            Restart(settings, training, validation, replace(trainer, seed=trainer.seed + rank))
            for rank, settings in enumerate(
                self._list_restarts(empty_circuit, data, training, effort)
            )
        ]

        def report_progress(finished_count: int) -> None:
            if trainer.progress_label:
                label = f"{trainer.progress_label} {_get_form_name(is_passive)} circuits"
                progress.report_progress(label, finished_count, len(restarts))

        results = []
        with ExitStack() as stack:
            is_parallel = min(len(restarts), concurrency.get_worker_count()) > 1
            apply = stack.enter_context(concurrency.open_executor()).map if is_parallel else map
            report_progress(0)
            for finished_count, result in enumerate(apply(Restart.run, restarts), 1):
                if result:
                    results.append(result)
                report_progress(finished_count)
        best = min(results, key=lambda result: result.state.validation_error)
        return RestartCandidate(
            data, best.state.coefficient_map, best.history, best.stop_reason, best
        )

    def _list_restarts(
        self, empty_circuit: Circuit, data: StateSpaceData, training: Sweeps, effort: float
    ) -> list[RestartSettings]:
        default_count = len(RESTART_HYPERPARAMETERS)
        if training.designs.size > LARGE_PROBLEM_SIZE or training.port_count > LARGE_PORT_COUNT:
            default_count = LARGE_PROBLEM_RESTART_COUNT
        ranks = range(max(1, round(default_count * effort)))
        model, loss, initial = data.warm_start, data.problem.loss, None
        if model and isinstance(model.circuit, Circuit):
            initial = CoefficientMap.from_graph(model.circuit, model.graph)
        return [
            RestartSettings(
                empty_circuit, rank, error, ratio, self.resonators, self.neurons, loss, initial
            )
            for rank, (error, ratio) in zip(ranks, itertools.cycle(RESTART_HYPERPARAMETERS))
        ]


def describe_selection(model: StateSpaceModel, candidates: list[Candidate]) -> list[str]:
    """Return sentences on the order of `model`, the candidates' errors, and its guarantees."""
    errors = ", ".join(f"{c.name} {100 * c.validation_error:.3g}%" for c in candidates)
    lines = [
        f"A state-space model with {format_count(model.circuit.resonators, 'resonator')} "
        f"(RMS error: {errors})."
    ]
    if model.is_passive:
        lines.append(
            "It is stable, passive and reciprocal at every frequency and design, by construction."
        )
    else:
        lines.append(
            "Between its reference impedances it is stable at every design, by construction. "
            "It has no guarantee of passivity."
        )
    if not model.dc_known:
        lines.append("Its behaviour at DC is unknown; `model.dc` or DC rows set it.")
    return lines


def _get_form_name(is_passive: bool) -> str:
    return "passive" if is_passive else "stable"


def _is_significantly_worse(error: float, reference_error: float) -> bool:
    return error > SELECTION_MARGIN * reference_error + NEGLIGIBLE_ERROR


def _is_limited_by_passivity(passive: RestartCandidate, trainer: Trainer) -> bool:
    """Return whether the stable form may have a much lower error than the `passive` candidate.

    It may if the data's gain or asymmetry explains the error, or if it fits one design much better.
    """
    data, state, error = passive.data, passive.result.state, passive.validation_error
    if error <= NEGLIGIBLE_ERROR or trainer.budget.is_expired:
        return False
    # `state.validation_error` is on symmetrized data, so it excludes the data's asymmetry.
    is_asymmetric = _is_significantly_worse(error, state.validation_error)
    if is_asymmetric or data.passivity_violation > error / 2:
        return True
    if state.error_floor < error / 2:
        return False
    training, validation = data.split_sweeps(True, data.output_weights)
    settings = passive.result.settings._replace(
        empty_circuit=Circuit(ports=training.port_count, resonators=0, passive=False),
        order_target_error=state.error_floor / 3,
    )
    stable = Restart(settings, training, validation, trainer).fit_initial_design()
    return stable.error_floor <= settings.order_target_error
