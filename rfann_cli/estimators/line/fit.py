"""The stages of a fit, from measured delays to a model with its held-out error."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.estimators.kriging.estimator import KrigingData
from rfann_cli.estimators.line import ambiguity, resolution, search
from rfann_cli.estimators.line.candidates import Layout, list_layouts
from rfann_cli.estimators.line.data import LineData, Samples
from rfann_cli.estimators.line.delay_map import DelayMap, DelayRegression
from rfann_cli.estimators.line.design_map import DesignMap
from rfann_cli.estimators.line.objective import Linearization, find_delays
from rfann_cli.estimators.line.validation import add_held_out_error
from rfann_cli.graph import Graph, Node
from rfann_cli.models.line import Grid, LineModel
from rfann_cli.models.scaling import Column, scale_node
from rfann_cli.models.training_info import StopReason, TrainingInfo
from rfann_cli.training.budget import DeadlineExceeded
from rfann_cli.training.objective import loss_to_rms_error
from rfann_cli.training.trainer import Trainer
from rfann_cli.utils import concurrency, progress

MAX_POINT_COUNT, MIN_POINT_COUNT = 250, 50  # frequencies of one design
TOTAL_POINT_COUNT = 4000  # frequencies of all designs, for up to four ports
ADEQUATE_LOSS = 1e-6  # on one design; no other start is tried once one reaches this
HOPELESS_RATIO = 100  # a layout whose first start has this many times the best loss gets no other
ROUND_COUNT, STEPS_PER_ROUND, MIN_ROUND_GAIN = 15, 4, 1.1
MAX_PRUNING_RATIO = 1.5
FINAL_LOSS = search.TARGET_LOSS / 10
MAX_NOISE_RATIO = 30  # of the loss that sets the prior, to that of the designs' own fits
MAX_PHASE_ERROR = 1.0  # in rad; the median over held-out designs
LENGTH_TOLERANCE = 0.1  # on the exponent of an input to which the delay is proportional
MAX_STAR_DC_GAP = 0.02  # the lowest frequency over the highest, up to which DC counts as trained
# The fractions of the remaining time for the topology, the other designs, and the map.
SEARCH_BUDGET_FRACTION, CONTINUATION_BUDGET_FRACTION, MAP_BUDGET_FRACTION = 0.35, 0.5, 0.6


class FirstFit(NamedTuple):
    layout: Layout
    design_index: int
    fit: search.DesignFit


@dataclass(frozen=True, eq=False)
class LineFit:
    data: LineData
    trainer: Trainer
    effort: float
    hides_designs: bool = False
    """Whether the model must not hold the inputs of the training designs."""
    max_section_count: int = 5

    @cached_property
    def layouts(self) -> list[Layout]:
        return list_layouts(self.data, self.max_section_count)

    def run(self) -> tuple[LineModel, float]:
        """Return the model, and its RMS error as a fraction of full scale, held out if possible."""
        concurrency.load_lapack()
        with concurrency.single_threaded_blas, np.errstate(all="ignore"):
            model, error = self._run_stages()
        self._report(1, f"error {error:.3%} of full scale")
        return model, error

    @cached_property
    def _samples(self) -> list[Samples]:
        total = TOTAL_POINT_COUNT * min(1, 4 / self.data.port_count)
        count = int(np.clip(total / self.data.design_count, MIN_POINT_COUNT, MAX_POINT_COUNT))
        return [self.data.draw_samples(index, count) for index in range(self.data.design_count)]

    @cached_property
    def _features(self) -> list[Column]:
        """The design inputs, on a logarithmic scale where they are positive."""
        return [c for c in KrigingData(self.data.problem).features if c.name != FREQUENCY]

    @cached_property
    def _regression(self) -> DelayRegression:
        data = self.data
        return DelayRegression(data.designs, data.design_columns, self._features, self.trainer)

    def _run_stages(self) -> tuple[LineModel, float]:
        resolution.check_frequency_step(self.layouts[0])
        first = self._select_topology()
        if first.layout is not self.layouts[0]:
            resolution.check_frequency_step(first.layout)
        continuation = search.Continuation(*first, self._samples)
        with self.trainer.budget.split(CONTINUATION_BUDGET_FRACTION).activate():
            continuation.run(lambda fraction: self._report(0.3 + 0.3 * fraction, "each design"))
        # Delays that come from poor fits say nothing about the spacing of the designs.
        are_delays_reliable = bool(np.max(continuation.losses) < search.ROUGH_LOSS)
        grids: tuple[Grid, ...] = ()
        if self.data.is_band_pass:
            grids = self._unwrap_phases(continuation, are_delays_reliable)
        design_map, loss = self._fit_elements(continuation)
        try:
            delay_map = self._fit_delays(design_map, are_delays_reliable)
        except resolution.ResolutionError:
            if (section_count := len(first.fit.topology.sections)) < 2:
                raise
            # The fault may lie with a junction that is too weak to locate, and not with the data.
            return replace(self, max_section_count=section_count - 1)._run_stages()
        design_map = design_map.with_fixed_delays(delay_map.values)
        with self.trainer.budget.activate():
            design_map = self._minimize(design_map, loss)
        model = self._build_model(first, design_map, delay_map, grids)
        if not self._regression.has_held_out_designs:
            return model, loss_to_rms_error(self._compute_loss(design_map))
        coefficients = design_map.coefficients
        if not self.trainer.budget.is_expired:  # else the elements had no time to overfit
            local = self._linearize(design_map)
            coefficients = design_map.predict_held_out(local, self._regression.fold_indices)
        coefficients[:, find_delays(model.network).ravel()] = delay_map.held_out
        return add_held_out_error(model, self.data, coefficients)

    def _select_topology(self) -> FirstFit:
        rng, budget = self.trainer.create_rng(), self.trainer.budget.split(SEARCH_BUDGET_FRACTION)
        starts = [
            (layout, index, topology)
            for layout in self.layouts
            for index in [search.select_first_design(layout)]
            for topology in layout.generate_initial_topologies(index)
        ] * max(1, round(self.effort))
        results: list[FirstFit] = []
        for count, (layout, index, topology) in enumerate(starts):
            best_loss = min((result.fit.loss for result in results), default=np.inf)
            own_losses = [result.fit.loss for result in results if result.layout is layout]
            if best_loss < ADEQUATE_LOSS or (results and budget.is_expired):
                break
            if min(own_losses, default=0) > HOPELESS_RATIO * best_loss:
                continue
            samples = self.data.draw_samples(index, MAX_POINT_COUNT)
            self._report(0.3 * count / len(starts), "the topology")
            with budget.activate():
                fit = search.TopologySearch(layout, index, samples, rng).run(topology, best_loss)
            results.append(FirstFit(layout, index, fit))
            self._report(0.3 * (count + 1) / len(starts), "the topology", fit.loss)
        return min(results, key=lambda result: result.fit.score)

    def _unwrap_phases(
        self, continuation: search.Continuation, is_checked: bool
    ) -> tuple[Grid, ...]:
        """Add whole turns to the phases in `continuation`, and return the grids that alias them."""
        data, coefficients = self.data, continuation.coefficients
        delay_indices, phase_indices = continuation.delay_indices.T
        # The error of a delay grows by center / bandwidth in a phase, so the delays are smoothed.
        group_phases = data.center * self._regression.fit(coefficients[:, delay_indices]).values.T
        period = 2 * np.pi / continuation.layout.pass_count
        result = ambiguity.unwrap_line_phases(
            coefficients[:, phase_indices].T, period, group_phases, data.scaled_designs
        )
        continuation.set_phases(result.phases.T)
        grids = resolution.find_aliasing_grids(data, group_phases[0]) if result.is_aliased else ()
        if is_checked and (result.evidence < 0 or (result.is_aliased and not grids)):
            cause = "their phases follow no single smooth function"
            raise resolution.create_design_step_error(data, group_phases[0], cause)
        return grids

    def _fit_elements(self, continuation: search.Continuation) -> tuple[DesignMap, float]:
        """Return the map of the elements, with each design's own delays, and about its loss."""
        designs = self.data.scale_designs(self._features)
        design_map, floor = DesignMap.approximate(
            continuation.network, designs, continuation.coefficients, self._samples
        )
        round_count, loss = max(1, round(ROUND_COUNT * self.effort)), np.inf
        with suppress(DeadlineExceeded), self.trainer.budget.split(MAP_BUDGET_FRACTION).activate():
            for index in range(1, round_count + 1):
                design_map = self._minimize(design_map, min(loss, MAX_NOISE_RATIO * floor))
                local, previous_loss = self._linearize(design_map), loss
                loss = local.loss
                self._report(0.6 + 0.35 * index / round_count, "all designs", loss)
                if (
                    index == round_count
                    or loss < FINAL_LOSS
                    or loss * MIN_ROUND_GAIN > previous_loss
                ):
                    break
                design_map, _ = design_map.add_terms(local, noise_loss=0)
            # Removal relies on a quadratic model of the loss, which may not reach that far.
            pruned = self._minimize(design_map.remove_terms(local), loss)
            if self._compute_loss(pruned) < MAX_PRUNING_RATIO * loss:
                design_map = pruned
        return design_map, loss if np.isfinite(loss) else floor

    def _fit_delays(self, design_map: DesignMap, is_checked: bool) -> DelayMap:
        indices, modes = find_delays(design_map.network), design_map.network.modes
        delays = design_map.coefficients[:, indices.ravel()]
        delay_map = self._regression.fit(delays)
        # With a phase shifter, a delay acts only through the offset from the band's center.
        factors = np.tile([modes.half_bandwidth, 1] if modes.has_shifter else [1], len(indices))
        errors = factors * np.median(abs(delay_map.held_out - delays), axis=0)
        if is_checked and errors.max() > MAX_PHASE_ERROR and not self.trainer.budget.is_expired:
            cause = f"the others predict each one's phase only to {errors.max():.2g} rad"
            raise resolution.create_design_step_error(
                self.data, delays[:, np.argmax(errors)], cause
            )
        return self._regression.hide_designs(delay_map) if self.hides_designs else delay_map

    def _minimize(self, design_map: DesignMap, loss: float) -> DesignMap:
        objective = design_map.build_objective(self._samples, loss)
        weights = objective.minimize(design_map.weights, STEPS_PER_ROUND, tolerance=0.02)
        return replace(design_map, weights=weights)

    def _compute_loss(self, design_map: DesignMap) -> float:
        return design_map.build_objective(self._samples, 0).compute_loss(design_map.weights)

    def _linearize(self, design_map: DesignMap) -> Linearization:
        return design_map.build_objective(self._samples, 0).linearize(design_map.coefficients)

    def _build_model(
        self, first: FirstFit, design_map: DesignMap, delay_map: DelayMap, grids: tuple[Grid, ...]
    ) -> LineModel:
        def build_coefficients(x: Node) -> Node:
            scaled = scale_node(self._features, x) if self._features else x
            return design_map.build_coefficients(scaled, delay_map.graph(x))

        data, topology, is_expired = self.data, first.fit.topology, self.trainer.budget.is_expired
        return LineModel(
            inputs=data.problem.inputs,
            outputs=data.problem.outputs,
            graph=Graph.trace(build_coefficients, len(self._features)),
            reference=data.table.reference,
            swept=data.problem.sweep_inputs,
            training_info=TrainingInfo(
                stop_reason=StopReason.MAX_SECONDS if is_expired else StopReason.CONVERGED,
                is_fitted_on_validation=True,
                parameter_count=len(design_map.weights) + delay_map.values.size,
            ),
            frequency_unit=data.frequency_unit,
            dc_known=not data.is_band_pass if topology.sections else data.lowest < MAX_STAR_DC_GAP,
            network=design_map.network,
            section_count=len(topology.sections),
            pattern_indices=topology.pattern_indices,
            length_name=self._find_length(first.layout),
            grids=grids,
        )

    def _find_length(self, layout: Layout) -> str | None:
        """Return the input to whose first power the measured delay is proportional, if only one."""
        columns = [
            c for c in self.data.design_columns if 0 < c.low < c.high and c.unit in ("", "m")
        ]
        logarithms = np.log(self.data.designs.to_matrix(column.name for column in columns)).T
        log_delays = np.log(np.maximum(layout.arrivals.delay.mean(axis=1), np.finfo(float).tiny))
        exponents = np.linalg.lstsq(np.c_[np.ones(len(log_delays)), logarithms], log_delays)[0][1:]
        matches = np.flatnonzero(abs(exponents - 1) < LENGTH_TOLERANCE)
        return columns[matches[0]].name if len(matches) == 1 else None

    def _report(self, fraction: float, message: str, loss: float | None = None) -> None:
        if loss is not None:
            message += f", error {loss_to_rms_error(loss):.3%}"
        if label := self.trainer.progress_label:
            progress.report_progress(f"{label} lines", fraction, 1, message)
