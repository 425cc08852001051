"""`kind: auto`: networks, kriging, a circuit or a line model, selected by validation."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.estimators.device import DeviceEstimator, DeviceProblem
from rfann_cli.estimators.ensemble.fold_ensemble import FoldEnsemble
from rfann_cli.estimators.kriging.estimator import fit_kriging
from rfann_cli.estimators.kriging.process import MAX_CENTER_COUNT
from rfann_cli.estimators.line.selection import fit_if_electrically_long
from rfann_cli.estimators.state_space import estimator as state_space
from rfann_cli.estimators.state_space.candidate import Candidate
from rfann_cli.estimators.state_space.data import (
    MAX_RESONATOR_CIRCUIT_PORTS,
    StateSpaceData,
    get_unsupported_reason,
)
from rfann_cli.estimators.state_space.dc import Resistors
from rfann_cli.estimators.state_space.rlc.fit import RlcCandidate
from rfann_cli.model_selection import distillation
from rfann_cli.model_selection.blending import blend_models
from rfann_cli.model_selection.cost import estimate_kriging_cost
from rfann_cli.model_selection.network_search import FULL_COST_BUDGET, NetworkSearch
from rfann_cli.model_selection.output_basis import MAX_DIRECT_OUTPUTS, OutputBasis
from rfann_cli.model_selection.summary import (
    describe_blend,
    describe_scaling,
    describe_size_and_error,
)
from rfann_cli.model_selection.transforms import keep_outputs_positive, select_output_transforms
from rfann_cli.models.base import Model
from rfann_cli.rf.passivity import MAX_PASSIVITY_VIOLATION
from rfann_cli.training.cross_validation import GroupKFold, ValidatedModel, compute_design_error
from rfann_cli.training.problem import Problem
from rfann_cli.training.trainer import Trainer
from rfann_cli.utils import concurrency
from rfann_cli.utils.errors import SettingError
from rfann_cli.utils.progress import log

# The largest fractions of the remaining budget, since networks follow.
TRANSFORM_BUDGET_FRACTION, KRIGING_BUDGET_FRACTION, STATE_SPACE_BUDGET_FRACTION = 0.1, 0.3, 0.7
DISTILLATION_BUDGET_FRACTION = 0.25
SUFFICIENT_MULTIPORT_ERROR = 0.02
EXACT_ERROR = 1e-5  # RMS, as a fraction of the range; networks do not reach it


class Automatic(NetworkSearch):
    """Every setting that is left out is selected on held-out designs."""

    kind: Literal["auto"] = "auto"
    supports_loss_settings = True
    state_space: bool = True
    """Whether a state-space model is a candidate, for a passive part's S-parameters."""
    lines: bool = True
    """Whether a line model is a candidate, for S-parameters whose phase shows a long delay."""
    kriging: bool | None = None
    """Whether kriging is a candidate for a small table; by default, unless a key here sets the
    networks' size. Its model holds the inputs of training rows."""
    passive: bool | None = None
    """`true` requires a model that is passive by construction; `false` excludes that form."""
    dc: Resistors | None = None
    """Requires a state-space model that is this at DC: `open`, `short`, or resistances."""

    def fit(self, problem: Problem, trainer: Trainer) -> Model:
        problem = _drop_unusable_warm_start(problem.extend_input_ranges())
        if problem.warm_start and not GroupKFold(problem, trainer.seed).group_count:
            log.info("No design is new to the train.start_from model, so it is unchanged.")
            return problem.warm_start
        has_many_outputs = len(problem.outputs) > MAX_DIRECT_OUTPUTS
        with concurrency.single_threaded_blas:
            if problem.has_plain_targets and not (problem.warm_start or has_many_outputs):
                budget = trainer.budget.split(TRANSFORM_BUDGET_FRACTION)
                problem = select_output_transforms(problem, budget)
            model, summary = self._select_model(GroupKFold(problem, trainer.seed), trainer)
        if problem.has_plain_targets:
            model = keep_outputs_positive(model, problem)
        info = model.training_info
        if not GroupKFold(problem, trainer.seed).holds_out_designs:
            info = info.update(held_out_error=None)
        summary = [*describe_scaling(problem), *summary, *describe_size_and_error(info)]
        log.info("Chosen from the data:\n  %s", "\n  ".join(summary))
        info = info.update(selection_summary="\n".join(summary))
        return model.model_copy(update={"training_info": info})

    def _select_model(self, folds: GroupKFold, trainer: Trainer) -> tuple[Model, list[str]]:
        """Return a device model, or the better of any line model and a lumped one."""
        problem, line = folds.problem, None
        needs_search = self.sizing != "race" or self.head or self.passive or self.dc is not None
        if isinstance(problem, DeviceProblem) and not needs_search:
            estimator = DeviceEstimator(self.effort, self.hidden, self.members, self.max_weights)
            return estimator.fit(problem, trainer)
        is_free = _has_plain_loss(problem) and not (self._list_network_keys() or problem.warm_start)
        if self.lines and self.passive is not False and is_free:
            line = fit_if_electrically_long(
                problem, trainer, self.effort, self.dc, self.kriging is False
            )
        if line and line.is_final:
            return line.model, line.summary
        candidates = [self._select_lumped_model(folds, trainer)]
        if line:
            candidates.append((line.model, line.summary))
        return min(candidates, key=lambda pair: pair[0].training_info.held_out_error or 0)

    def _select_lumped_model(self, folds: GroupKFold, trainer: Trainer) -> tuple[Model, list[str]]:
        """Return a state-space model, unless regression is clearly better or the only choice."""
        problem, unsupported_reason = folds.problem, self._get_unsupported_reason(folds.problem)
        if self.passive or self.dc is not None:
            if unsupported_reason:
                key = "model.passive" if self.passive else "model.dc"
                raise SettingError(key, unsupported_reason)
            return _finish_circuit(self._fit_circuits(folds, trainer), trainer)
        if unsupported_reason or not (
            problem.warm_start
            or StateSpaceData(problem, None).passivity_violation <= MAX_PASSIVITY_VIOLATION
        ):
            return self._fit_regression(folds, trainer)
        limited = trainer.split_budget(STATE_SPACE_BUDGET_FRACTION)
        candidates = self._fit_circuits(folds, limited)
        circuit, summary = _finish_circuit(candidates, limited)
        if problem.warm_start or _is_sufficient(candidates[0]):
            return circuit, summary
        validation = folds.get_fold(0).validation
        circuit_error = compute_design_error(problem, candidates[0].model, validation)
        margin = state_space.SELECTION_MARGIN if circuit.is_passive else 1
        error_to_beat = (circuit_error - state_space.NEGLIGIBLE_ERROR) / margin
        networks = error_to_beat > 0 and self.search_networks(folds, trainer, error_to_beat)
        if not networks:
            return circuit, [*summary, "# No network was clearly better."]
        network_error = compute_design_error(problem, networks.fold_ensembles[0].model, validation)
        errors = (
            f"the mean error of held-out designs is {circuit_error:.3%} for the state-space "
            f"model, and {network_error:.3%} for networks"
        )
        if network_error < error_to_beat:
            reason = f"# No guarantee of passivity: {errors}. `passive: true` requires one."
            return networks.model, [*networks.summary, reason]
        reason = f"# No network was clearly better: {errors} (`state_space: false`)."
        return circuit, [*summary, reason]

    def _fit_regression(self, folds: GroupKFold, trainer: Trainer) -> tuple[Model, list[str]]:
        """Return the networks, kriging, or their blend; for many outputs, on a basis."""
        problem = folds.problem
        if self._should_distill(problem):
            return self._fit_and_distill(folds, trainer)
        if OutputBasis.is_needed(problem) and not (self.head or self.max_weights):
            basis = OutputBasis.fit(problem)
            reduced_folds = replace(folds, problem=basis.reduce_problem())
            model, summary = self._fit_regression(reduced_folds, trainer)
            comment = f"# The outputs are fitted as {len(model.outputs)} principal components."
            return basis.expand_model(model), [*summary, comment]
        kriging = None
        if self._includes_kriging(folds, trainer):
            kriging = fit_kriging(folds, trainer.split_budget(KRIGING_BUDGET_FRACTION))
            is_exact = problem.compute_rms_error(kriging.residuals) < EXACT_ERROR
            if is_exact and not problem.warm_start:
                return kriging.model, ["model: {kind: kriging}  # no network could do better"]
        networks = self.search_networks(folds, trainer)
        assert networks
        if not kriging:
            return networks.model, networks.summary
        residuals = _compute_held_out_residuals(folds, networks.fold_ensembles)
        blend, weights = blend_models(problem, kriging, ValidatedModel(networks.model, residuals))
        return blend.model, list(describe_blend(problem, weights, networks.summary))

    def _should_distill(self, problem: Problem) -> bool:
        """Return whether `max_weights` is the only key that describes the networks."""
        is_free = self._list_network_keys() == ["model.max_weights"] and not problem.warm_start
        return is_free and _has_plain_loss(problem) and problem.has_plain_targets

    def _fit_and_distill(self, folds: GroupKFold, trainer: Trainer) -> tuple[Model, list[str]]:
        """Return the model without `max_weights` if it is small enough, or else one network."""
        assert self.max_weights
        unlimited = self.model_copy(update={"max_weights": None})
        teacher_trainer = trainer.split_budget(1 - DISTILLATION_BUDGET_FRACTION)
        teacher, summary = unlimited._fit_regression(folds, teacher_trainer)
        if distillation.count_weights(teacher) <= self.max_weights:
            return teacher, summary
        points = distillation.interpolate_designs(folds.problem, trainer.create_rng())
        max_cost = DISTILLATION_BUDGET_FRACTION * FULL_COST_BUDGET * self.effort
        result = distillation.distill_model(teacher, points, self.max_weights, trainer, max_cost)
        setting = f"model: {{kind: auto, max_weights: {self.max_weights}}}"
        return result.model, [setting, f"# {result.describe(teacher)}"]

    def _includes_kriging(self, folds: GroupKFold, trainer: Trainer) -> bool:
        """Return whether kriging is allowed, exact on this table, and within its budget."""
        problem, row_count = folds.problem, len(folds.problem.table)
        cost = estimate_kriging_cost(row_count, len(problem.outputs))
        return (
            (not self._list_network_keys() if self.kriging is None else self.kriging)
            and folds.holds_out_designs
            and problem.has_plain_targets
            and _has_plain_loss(problem)
            and not self.max_weights
            and row_count <= MAX_CENTER_COUNT
            and cost <= KRIGING_BUDGET_FRACTION * self.get_cost_budget(trainer)
        )

    def _list_network_keys(self) -> list[str]:
        """Return the keys that are set, of those that ask for a particular network."""
        keys = [key for key in ("hidden", "head", "members", "max_weights") if getattr(self, key)]
        return [f"model.{key}" for key in (["sizing", *keys] if self.sizing != "race" else keys)]

    def _get_unsupported_reason(self, problem: Problem) -> str | None:
        """Return why the settings or the data exclude a state-space model, if they do."""
        settings = {
            "model.state_space: false": not self.state_space,
            **dict.fromkeys(self._list_network_keys(), True),
        }
        for key, is_set in settings.items():
            if is_set:
                return f"this needs a state-space model, and `{key}` is for networks"
        return get_unsupported_reason(problem)

    def _fit_circuits(self, folds: GroupKFold, trainer: Trainer) -> list[Candidate]:
        estimator = state_space.StateSpace(passive=self.passive, dc=self.dc, effort=self.effort)
        return estimator.fit_candidates(folds.get_fold(0), trainer)


def _has_plain_loss(problem: Problem) -> bool:
    """Return whether the loss is the unweighted squared error."""
    return not (problem.loss.huber or problem.loss.weights)


def _finish_circuit(candidates: list[Candidate], trainer: Trainer) -> tuple[Model, list[str]]:
    model = candidates[0].fit_final_model(trainer)
    setting = f"model: {{kind: state-space, passive: {str(model.is_passive).lower()}}}"
    comments = [f"# {line}" for line in state_space.describe_selection(model, candidates)]
    return model, [setting, *comments]


def _is_sufficient(circuit: Candidate) -> bool:
    """Return whether networks need not compete with `circuit`.

    They would take minutes on many ports, and at an equal error in S they have a far worse Q.
    """
    if circuit.data.port_count > MAX_RESONATOR_CIRCUIT_PORTS:
        return circuit.validation_error <= SUFFICIENT_MULTIPORT_ERROR
    is_coil = isinstance(circuit, RlcCandidate) and circuit.is_coil
    return is_coil and circuit.validation_error <= state_space.SUFFICIENT_COIL_ERROR


def _drop_unusable_warm_start(problem: Problem) -> Problem:
    """Start anew from a static model of `kind: auto` that has no members to continue with."""
    model = problem.warm_start
    if model and model.form == "line":  # it starts from measured delays, in seconds
        return replace(problem, warm_start=None)
    if not model or model.form != "static":
        return problem
    if model.training_info.ensemble or not model.training_info.selection_summary:
        return problem
    log.info("The train.start_from model has no networks to continue, so training starts anew.")
    return replace(problem, warm_start=None)


def _compute_held_out_residuals(folds: GroupKFold, ensembles: Sequence[FoldEnsemble]) -> Array:
    """Return the scaled residuals of `ensembles[i]` on fold i, as (outputs, rows)."""
    problem = folds.problem
    residuals = np.full((len(problem.outputs), len(problem.table)), np.nan)
    for index, ensemble in enumerate(ensembles):
        _, indices = folds.split_rows(index)
        rows = problem.table.take(indices)
        predicted = ensemble.network.evaluate(problem.scale_columns(problem.inputs, rows))
        residuals[:, indices] = predicted - problem.scale_columns(problem.outputs, rows)
    return residuals
