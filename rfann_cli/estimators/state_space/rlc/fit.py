"""Fitting an RLC network to all designs, in rounds that alternate with fits of their prior."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from rfann_cli.data.arrays import subsample_randomly
from rfann_cli.data.table import Array, Subset
from rfann_cli.estimators.kriging.estimator import KrigingData
from rfann_cli.estimators.kriging.kernel import KERNEL_NAMES, KernelName
from rfann_cli.estimators.state_space.candidate import Candidate
from rfann_cli.estimators.state_space.data import StateSpaceData
from rfann_cli.estimators.state_space.rlc.objective import Linearization, RlcObjective
from rfann_cli.estimators.state_space.rlc.optimizer import Prior, minimize_loss
from rfann_cli.estimators.state_space.rlc.order_selection import (
    PLAIN_FLOOR,
    POWER_FLOOR,
    DesignFit,
    OrderSelection,
    list_band_limits,
)
from rfann_cli.estimators.state_space.rlc.parameters import Parameterization
from rfann_cli.estimators.state_space.rlc.process import DesignProcess
from rfann_cli.estimators.state_space.rlc.topology import find_branches
from rfann_cli.estimators.state_space.sweeps import Sweeps
from rfann_cli.graph import Graph, Node, affine, concat
from rfann_cli.models.rlc_network import RlcNetwork
from rfann_cli.models.scaling import Column, Scale, scale_node, unscale_node
from rfann_cli.models.training_info import StopReason
from rfann_cli.rf.passivity import compute_rms
from rfann_cli.training.trainer import Trainer
from rfann_cli.utils import progress
from rfann_cli.utils.errors import SettingError

ANCHOR_QUANTILE = 0.9  # of the designs' electrical size; the order is selected on that design
MAX_ANCHOR_ERROR = 0.02  # RMS in S; above it, the network does not suit the part
# Of the range. With a higher validation error, the elements do not vary smoothly with the design.
MAX_COIL_ERROR, MAX_OTHER_ERROR = 0.05, 0.01
ORDER_SELECTION_BUDGET_FRACTION, OTHER_BUDGET_FRACTION = 0.4, 0.3
PLAIN_STEPS, PLAIN_PRIOR_RATIO = 7, 30.0
# A weak prior lets the fit converge, and a strong one then smooths what the data leaves free.
POWER_STEPS, POWER_PRIOR_RATIO, LAST_PRIOR_RATIO = 5, 0.4, 3.0
MAX_ROUNDS, CONVERGED_RATIO = 5, 0.6  # the error after a round, over that before
PHASE_COUNT = 2 + MAX_ROUNDS  # with the order selection and the plain error
# As the prior, a Gaussian kernel lets the parameters swing at the edges of the domain.
PRIOR_KERNELS: tuple[KernelName] = ("matern",)
BLOCK_POWER_FLOOR = 0.1
MIN_DESIGNS_FOR_LIKELIHOOD = 4
INITIAL_SERIES_TERMS = 2  # skin effect needs at least these
MAX_COIL_BANDS = 5  # of `list_band_limits`; a part with more has several resonances
MAX_ROWS, MIN_POINTS, MAX_POINTS, COARSE_POINTS = 60_000, 40, 150, 16  # rows times entries
MAX_DESIGNS, MAX_MATRIX_SIZE = 1500, 1e8  # the elements of all designs' J'J
LOG_SCALE_CORNER = 0.01  # of the highest frequency; below it, weights stop rising as 1 / f


@dataclass(frozen=True, eq=False)
class RlcMap:
    """The map from a scaled design to the coefficients of an RLC network."""

    circuit: RlcNetwork
    graph: Graph

    def build_coefficients(self, x: Node) -> Node:
        return self.graph(x)

    def compute_coefficients(self, designs: Array) -> Array:
        return self.graph.evaluate(designs.T).T

    def build_features(self, x: Node) -> Node:
        """Return the features whose leverage widens the intervals."""
        return concat([x, x * x])

    def compute_features(self, designs: Array) -> Array:
        return np.hstack([np.ones((len(designs), 1)), designs, designs**2])


@dataclass(frozen=True, eq=False)
class RlcState:
    """The parameters of each design, and the process that interpolates them."""

    parameterization: Parameterization
    process: DesignProcess
    feature_graph: Graph
    """Maps scaled designs to the process's features."""
    designs: Array
    parameters: Array
    errors: Array | None = None
    """Each design's RMS error in the last fit of its parameters."""

    @property
    def power_floor(self) -> float:
        """With an approximate J'J, a low floor would take too many iterations."""
        return POWER_FLOOR if self.parameterization.is_dense else BLOCK_POWER_FLOOR

    @property
    def mean(self) -> Array:
        return np.asarray(self.parameters.mean(axis=0))

    @cached_property
    def features(self) -> Array:
        return self.feature_graph.evaluate(self.designs.T)

    @cached_property
    def parameter_graph(self) -> Graph:
        """Maps scaled designs to parameters."""
        x, targets = self.feature_graph.output, self.parameters - self.mean
        output = self.process.build_mean(x, self.features, targets) + self.mean
        return Graph(self.feature_graph.input, output)

    @cached_property
    def coefficient_map(self) -> RlcMap:
        graph, layout = self.parameter_graph, self.parameterization
        return RlcMap(layout.network, Graph(graph.input, layout.build_coefficients(graph.output)))

    def move_to(self, designs: Array) -> RlcState:
        """Return the state with its predictions at other `designs` as their parameters."""
        return replace(self, designs=designs, parameters=self.parameter_graph.evaluate(designs.T).T)


def _select_anchor(sweeps: Sweeps) -> Sweeps:
    """Return a design along whose sweep S travels further than along most."""
    sizes = np.linalg.norm(np.diff(sweeps.values), axis=1).sum(axis=1)
    return sweeps[np.argsort(sizes, stable=True)[[int(ANCHOR_QUANTILE * len(sizes))]]]


def _is_coil(network: RlcNetwork, anchor: Sweeps) -> bool:
    """Return whether the part conducts at DC, and has at most a resonance or two in the band."""
    return bool(network.branches) and len(list_band_limits(anchor)) <= MAX_COIL_BANDS


@dataclass
class RlcTraining:
    data: StateSpaceData
    trainer: Trainer
    effort: float
    min_error: float = np.inf
    """The lowest RMS training error so far, relative to the absorbed power."""
    step_count: int = 0
    history: list[tuple[float, ...]] = field(default_factory=list)

    def fit_candidate(self, is_required: bool) -> RlcCandidate | None:
        """Return None once the network proves unsuited to the part, unless it `is_required`."""
        try:
            return self._fit_candidate(is_required)
        finally:
            self._report_progress(PHASE_COUNT)

    def _fit_candidate(self, is_required: bool) -> RlcCandidate | None:
        training, validation = self.data.split_sweeps(True, self.data.band_weights)
        training = self.prepare_sweeps(training)
        if self.data.problem.warm_start:
            state = self._fit_process(self._load_state(training), training)
        elif initial_state := self._fit_plain_error(training, validation, is_required):
            state = initial_state
        else:
            return None
        previous_error = np.inf
        for index in range(MAX_ROUNDS if state.parameterization.is_dense else 1):
            self._report_progress(2 + index)
            # Elements are added only once the others have converged, and with rounds to spare.
            if index and self.min_error > CONVERGED_RATIO * previous_error:
                if index == MAX_ROUNDS - 1 or not (extended := self._extend(state, training)):
                    break
                state, previous_error = extended, np.inf
            else:
                previous_error = self.min_error
            state = self.train_round(state, training)
            errors = [s.compute_error(state.coefficient_map) for s in (training, validation)]
            self.history.append((self.step_count, time.time() - self.trainer.start_time, *errors))
            if self._find_stop_reason():
                break
        reason = self._find_stop_reason() or StopReason.CONVERGED
        return RlcCandidate(self.data, state.coefficient_map, self.history, reason, state, self)

    def prepare_sweeps(self, sweeps: Sweeps) -> Sweeps:
        """Return fewer points, with half of the weight spread evenly over log frequency."""
        frequencies, is_dc = sweeps.s.imag, sweeps.s.imag == 0
        widths = np.gradient(np.log(frequencies + LOG_SCALE_CORNER * frequencies.max()), axis=1)
        factors = 1 + widths / widths[sweeps.is_in_band].mean()
        # DC is one more point, or none if it is imposed.
        typical = np.median(sweeps.sample_weight[sweeps.is_in_band])
        typical *= self.data.dc_branches is None
        weights = np.where(is_dc, typical * (sweeps.sample_weight > 0), sweeps.sample_weight)
        point_count = np.clip(
            MAX_ROWS // (len(sweeps) * sweeps.entry_count), MIN_POINTS, MAX_POINTS
        )
        return replace(sweeps, sample_weight=weights * factors).decimate(int(point_count))

    def train_round(self, state: RlcState, sweeps: Sweeps, is_last: bool = False) -> RlcState:
        ratio = LAST_PRIOR_RATIO if is_last else POWER_PRIOR_RATIO
        state = self._fit_parameters(state, sweeps, state.power_floor, POWER_STEPS, ratio)
        return self._fit_process(state, sweeps, KERNEL_NAMES if is_last else PRIOR_KERNELS)

    def _fit_plain_error(
        self, sweeps: Sweeps, validation: Sweeps, is_required: bool
    ) -> RlcState | None:
        """Select the order on one design, and extend its fit to all designs over widening bands."""
        self._report_progress(0)
        anchor = _select_anchor(sweeps)
        budget = self.trainer.budget.split(ORDER_SELECTION_BUDGET_FRACTION)
        selection = OrderSelection(anchor, self.trainer.create_rng(), budget)
        fit, error = selection.run(self._build_parameterization(sweeps))
        if error > MAX_ANCHOR_ERROR and not is_required:
            return None
        self._report_progress(1)
        parameters = np.tile(fit.parameters, (len(sweeps), 1))
        state = self._create_state(fit.parameterization, sweeps, parameters)
        network = fit.parameterization.network
        point_count = COARSE_POINTS + 4 * network.resonators // network.ports
        is_coil = _is_coil(network, anchor)
        max_error = MAX_COIL_ERROR if is_coil else MAX_OTHER_ERROR
        if not (is_coil or is_required):  # a resonator circuit will probably follow
            self.trainer = self.trainer.split_budget(OTHER_BUDGET_FRACTION)
        for limit in list_band_limits(anchor)[::-2][::-1]:  # every second one, up to the last
            band = sweeps.limit_band(limit).decimate(point_count)
            state = self._fit_parameters(state, band, PLAIN_FLOOR, PLAIN_STEPS, PLAIN_PRIOR_RATIO)
            error = validation.limit_band(limit).compute_error(state.coefficient_map)
            if not (error <= max_error or is_required):
                return None
        return self._fit_process(state, sweeps.decimate(point_count))

    def _extend(self, state: RlcState, sweeps: Sweeps) -> RlcState | None:
        """Add elements if the design that fits worst needs some that the first one did not."""
        if state.errors is None:
            return None
        worst, layout = int(state.errors.argmax()), state.parameterization
        fit = DesignFit(layout, state.parameters[worst], compute_rms(state.errors))
        selection = OrderSelection(
            sweeps[worst : worst + 1], self.trainer.create_rng(), self.trainer.budget
        )
        if not (extended := selection.propose_extension(fit)):
            return None
        parameters = np.tile(extended.parameters, (len(sweeps), 1))
        indices = {key: index for index, key in enumerate(extended.parameterization.keys)}
        parameters[:, [indices[key] for key in layout.keys]] = state.parameters
        return replace(state, parameterization=extended.parameterization, parameters=parameters)

    def _build_parameterization(self, sweeps: Sweeps) -> Parameterization:
        """Return the smallest network with the data's conducting paths, or those of `model.dc`."""
        dc_branches = self.data.dc_branches
        branches = tuple(pair for pair, _ in dc_branches or ())
        resistances = tuple(value / self.data.table.reference for _, value in dc_branches or ())
        if dc_branches is None:
            branches = find_branches(sweeps.to_matrices(sweeps.values[..., :1]).mean(axis=(0, 1)))
        network = RlcNetwork(
            ports=sweeps.port_count,
            branches=branches,
            resonators=0,
            series_terms=INITIAL_SERIES_TERMS * bool(branches) + bool(resistances),
            shunt_terms=1,
        )
        return Parameterization(network, resistances)

    def _load_state(self, sweeps: Sweeps) -> RlcState:
        """Return the state of the `train.start_from` model."""
        model, layout = self.data.warm_start, self._build_parameterization(sweeps)
        assert model
        assert isinstance(model.circuit, RlcNetwork)
        if self.data.dc_branches is not None and layout.network.branches != model.circuit.branches:
            raise SettingError("model.dc", "the `train.start_from` model has other paths at DC")
        layout = replace(layout, network=model.circuit)
        columns = self.data.design_columns
        graph = Graph.trace(lambda x: model.graph(unscale_node(columns, x)), len(columns))
        parameters = layout.compute_parameters(graph.evaluate(sweeps.designs.T).T)
        return self._create_state(layout, sweeps, parameters)

    def _create_state(
        self, layout: Parameterization, sweeps: Sweeps, parameters: Array
    ) -> RlcState:
        columns = self.data.design_columns
        scales = KrigingData(replace(self.data.problem, inputs=columns))
        linear = [Column.fit(c.name, c.unit, np.array([c.low, c.high]), Scale()) for c in columns]

        def build_features(x: Node) -> Node:
            if not columns:
                return affine(x, np.zeros((2, 0)))
            physical = unscale_node(columns, x)
            return concat([scale_node(scales.features, physical), scale_node(linear, physical)])

        process = DesignProcess.create(np.array(scales.is_feature_logarithm or [False]))
        graph = Graph.trace(build_features, len(columns))
        return RlcState(layout, process, graph, sweeps.designs, parameters)

    def _fit_parameters(
        self, state: RlcState, sweeps: Sweeps, floor: float, max_steps: int, ratio: float
    ) -> RlcState:
        layout, settings = state.parameterization, self.trainer.settings
        if huber := self.data.problem.loss.huber:
            coefficients = layout.compute_coefficients(state.parameters)
            sweeps = sweeps.downweight_outliers(
                layout.network.compute_response(coefficients, sweeps.s), huber
            )
        max_steps = max(2, round(max_steps * np.sqrt(self.effort)))
        if settings.max_epochs:
            max_steps = min(max_steps, settings.max_epochs - self.step_count)
        if max_steps <= 0 or self.trainer.budget.is_expired:
            return state
        # If a rising loss strengthened the prior, which raises the loss, neither would stop.
        max_error = np.inf if floor == PLAIN_FLOOR else self.min_error
        precision = state.process.compute_precision(state.features)
        prior = Prior(state.mean, precision, ratio, len(sweeps) * max_error**2)
        objective = RlcObjective.build(layout, sweeps, floor)
        point, step_count = minimize_loss(
            objective, state.parameters, prior, max_steps, self.trainer.budget
        )
        self.step_count += step_count
        if floor != PLAIN_FLOOR:
            self.min_error = min(max_error, np.sqrt(point.loss / len(sweeps)))
        return replace(
            state,
            parameters=point.parameters,
            errors=np.linalg.norm(point.residuals.reshape(len(sweeps), -1), axis=1),
        )

    def _fit_process(
        self, state: RlcState, sweeps: Sweeps, names: Sequence[KernelName] = PRIOR_KERNELS
    ) -> RlcState:
        """Fit the process to the parameters, each direction weighted by its effect on the loss."""
        if len(sweeps) < MIN_DESIGNS_FOR_LIKELIHOOD or self.trainer.budget.is_expired:
            return state
        objective = RlcObjective.build(state.parameterization, sweeps, state.power_floor)
        jacobian = Linearization(objective, objective.evaluate(state.parameters))
        gram, targets = np.zeros((len(sweeps),) * 2), state.parameters - state.mean
        for block, matrices in zip(
            jacobian.parameterization.blocks, jacobian.block_matrices, strict=True
        ):
            values, vectors = np.linalg.eigh(matrices.mean(axis=0, dtype=float))
            weighted = targets[:, block.indices] @ vectors * np.sqrt(values.clip(0))
            gram += weighted @ weighted.T
        return replace(
            state, process=state.process.fit(state.features, gram, names, self.trainer.budget)
        )

    def _find_stop_reason(self) -> StopReason | None:
        if self.history[-1][-1] <= (self.trainer.settings.target_error or 0):
            return StopReason.TARGET_ERROR
        used_fraction, limit = self.trainer.find_nearest_limit(self.step_count, 0)
        return limit if used_fraction >= 1 else None

    def _report_progress(self, finished_count: int) -> None:
        if label := self.trainer.progress_label:
            progress.report_progress(f"{label} an RLC network", finished_count, PHASE_COUNT)


@dataclass(frozen=True, eq=False)
class RlcCandidate(Candidate):
    state: RlcState
    training: RlcTraining

    @property
    def name(self) -> str:
        return "RLC network"

    @property
    def is_coil(self) -> bool:
        training, _ = self.data.unsymmetrized_split
        return _is_coil(self.state.parameterization.network, _select_anchor(training))

    def refit(self, trainer: Trainer) -> RlcMap:
        training = replace(self.training, trainer=trainer, step_count=0)
        sweeps = self.data.build_sweeps(
            True, self.data.band_weights, Subset.TRAINING, Subset.VALIDATION
        )
        size = sum(len(block.indices) ** 2 for block in self.state.parameterization.blocks)
        max_count = np.clip(MAX_MATRIX_SIZE // size, len(self.state.designs), MAX_DESIGNS)
        sweeps = training.prepare_sweeps(sweeps[subsample_randomly(len(sweeps), int(max_count))])
        if trainer.budget.is_expired:
            return self.state.coefficient_map
        return training.train_round(
            self.state.move_to(sweeps.designs), sweeps, True
        ).coefficient_map
