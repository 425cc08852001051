"""The training loop, with scripted optimizers and a simulated clock, so that results are exact."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from rfann_cli.graph import Graph, parameters
from rfann_cli.models.training_info import StopReason
from rfann_cli.training.budget import Budget
from rfann_cli.training.graph_objective import GraphObjective
from rfann_cli.training.optimizers.base import Step
from rfann_cli.training.rounds import ObjectiveSchedule, fit_in_rounds
from rfann_cli.training.settings import TrainingSettings
from rfann_cli.training.trainer import Trainer
from rfann_cli.utils.errors import RfannError

CONSTANT_GRAPH = Graph.trace(lambda x: parameters(x, [1.0]), 1)


def build_quadratic(minimizer, row_count=10):
    """Return the objective (weight - minimizer)^2 / 2."""
    targets = np.full((1, row_count), float(minimizer))
    return GraphObjective(CONSTANT_GRAPH, np.zeros((1, row_count)), targets)


class ScriptedOptimizer:
    """Multiplies the weight by each of `factors`. Steps cost enough that each one is evaluated."""

    def __init__(self, factors, epochs=None, step_cost=100):
        self.factors, self.epochs, self.step_cost = factors, epochs, step_cost
        self.initial_weights = []

    def __repr__(self):
        return "ScriptedOptimizer()"  # part of the checkpoint key

    def generate_steps(self, objective, weights, rng):
        self.initial_weights.append(weights[0])
        for factor in self.factors:
            weights = weights * factor
            yield Step(weights, objective.compute_loss(weights), self.step_cost)


def build_halving_optimizer(**options):
    return ScriptedOptimizer(itertools.repeat(0.5), **options)


def build_trainer(*stages, checkpoint_directory=None, **limits):
    settings = TrainingSettings.model_construct(stages=stages, **limits)
    return Trainer(settings, checkpoint_directory=checkpoint_directory)


def fit_stages(*stages, validation=None, **options):
    trainer = build_trainer(*stages, **options)
    return trainer.fit(build_quadratic(0), CONSTANT_GRAPH.weights, validation)


def summarize_result(result):
    return result.stop_reason, result.epochs, result.weights[0]


@pytest.fixture
def fit_timed_stage(clock):
    """Return a function that fits with steps of (duration in seconds, factor on the weight)."""

    def fit_steps(steps, max_seconds):
        def generate_factors():
            for seconds, factor in steps:
                clock.now += seconds
                yield factor

        return fit_stages(ScriptedOptimizer(generate_factors()), max_seconds=max_seconds)

    return fit_steps


@pytest.mark.parametrize(
    ("limits", "stop_reason", "epochs"),
    [
        ({"max_epochs": 7}, StopReason.MAX_EPOCHS, 7),
        ({"target_error": 0.01}, StopReason.TARGET_ERROR, 6),
        ({}, StopReason.COMPUTE_BUDGET, 100),
        ({"max_epochs": 150}, StopReason.MAX_EPOCHS, 150),
    ],
)
def test_each_limit_has_its_stop_reason(limits, stop_reason, epochs):
    result = fit_stages(build_halving_optimizer(), **limits)
    assert summarize_result(result) == (stop_reason, epochs, 0.5**epochs)


def test_stop_reason_distinguishes_convergence_from_stage_epoch_limit():
    assert fit_stages(ScriptedOptimizer([0.5, 0.5])).stop_reason is StopReason.CONVERGED
    assert fit_stages(build_halving_optimizer(epochs=2)).stop_reason is StopReason.MAX_EPOCHS


@pytest.mark.parametrize(("patience", "epochs"), [(3, 5), (None, 12)])
def test_early_stopping_returns_the_best_weights(patience, epochs):
    validation = build_quadratic(0.26)
    result = fit_stages(build_halving_optimizer(), validation=validation, patience=patience)
    assert summarize_result(result) == (StopReason.EARLY_STOPPING, epochs, 0.25)
    assert result.history[1][2:] == pytest.approx((0.125, 0.005))


def test_last_weights_are_returned_without_early_stopping():
    trainer = replace(build_trainer(build_halving_optimizer(), max_epochs=20), early_stopping=False)
    result = trainer.fit(build_quadratic(0), CONSTANT_GRAPH.weights, build_quadratic(0.26))
    assert summarize_result(result) == (StopReason.MAX_EPOCHS, 20, 0.5**20)


def test_fit_without_validation_runs_until_max_seconds(fit_timed_stage):
    result = fit_timed_stage(itertools.repeat((1, 0.9999)), max_seconds=299.9)
    assert (result.stop_reason, result.epochs) == (StopReason.MAX_SECONDS, 300)


def test_deadline_interrupts_a_long_step(fit_timed_stage):
    result = fit_timed_stage([(0, 0.5), (60, 0.5)], max_seconds=5)
    assert summarize_result(result) == (StopReason.MAX_SECONDS, 1, 0.5)


def test_timeout_before_the_first_step_logs_a_warning(fit_timed_stage, caplog):
    assert fit_timed_stage([(60, 0.5)], max_seconds=5).epochs == 0
    assert "train.max_seconds" in caplog.text


def test_max_seconds_counts_from_the_creation_of_the_trainer(clock):
    trainer = Trainer(TrainingSettings(max_seconds=100), budget=Budget(gradient_count=800))
    clock.now += 60
    assert trainer.with_settings(max_epochs=3).budget == Budget(clock.now + 40, 800)
    assert trainer.split_budget(0.25).budget == Budget(clock.now + 10, 200)


@pytest.mark.parametrize("factor", [np.nan, 1e9])
def test_divergence_returns_the_best_weights_with_a_warning(factor, caplog):
    result = fit_stages(ScriptedOptimizer([0.01, factor, 0]))
    assert (result.stop_reason, result.weights[0]) == (StopReason.DIVERGED, 0.01)
    assert "train.learning_rate" in caplog.text


@pytest.mark.parametrize("factors", [[np.nan], [0.99, np.inf], [3, 2, 1.1]])
def test_divergence_before_any_progress_raises(factors):
    with pytest.raises(RfannError, match=r"train\.learning_rate"):
        fit_stages(ScriptedOptimizer(factors))


def test_increasing_validation_loss_is_not_divergence():
    trainer = build_trainer(build_halving_optimizer(), max_epochs=3)
    result = trainer.fit(build_quadratic(0), np.array([9.0]), build_quadratic(9))
    assert result.stop_reason is StopReason.MAX_EPOCHS


def test_non_finite_initial_loss_raises():
    with pytest.raises(RfannError, match="`scale`"):
        fit_stages(build_halving_optimizer(), validation=build_quadratic(np.nan))


def test_stage_starts_from_the_lowest_loss_so_far():
    second_stage = ScriptedOptimizer([0.5])
    assert fit_stages(ScriptedOptimizer([0.5, 0.5, 3]), second_stage).weights[0] == 0.125
    assert second_stage.initial_weights == [0.25]


@pytest.mark.parametrize(
    ("stage_epochs", "limits", "expected_epochs"),
    [(None, {}, 10), (None, {"max_epochs": 8}, 2), (30, {}, 30)],
)
def test_non_converging_stage_ends_at_its_limit(stage_epochs, limits, expected_epochs):
    second_stage = ScriptedOptimizer([0.5])
    fit_stages(build_halving_optimizer(epochs=stage_epochs), second_stage, **limits)
    assert second_stage.initial_weights == [0.5**expected_epochs]


def test_checkpoint_resumes_an_interrupted_stage_and_skips_a_finished_fit(tmp_path):
    def interrupt_after_one_step():
        yield 0.5
        raise KeyboardInterrupt

    stages = ScriptedOptimizer([0.5]), ScriptedOptimizer(interrupt_after_one_step())
    with pytest.raises(KeyboardInterrupt):
        fit_stages(*stages, checkpoint_directory=tmp_path)
    stages = ScriptedOptimizer([0.5]), ScriptedOptimizer([0.5])
    for _ in range(2):
        result = fit_stages(*stages, checkpoint_directory=tmp_path)
        assert summarize_result(result) == (StopReason.CONVERGED, 3, 0.125)
    assert [stage.initial_weights for stage in stages] == [[], [0.25]]


def test_seed_determines_the_batches(rng):
    objective = replace(build_quadratic(0, 100), targets=rng.normal(size=(1, 100)))
    settings = TrainingSettings.model_validate({"method": "backprop", "max_epochs": 2})
    first, repeated, other = (
        Trainer(settings, seed).fit(objective, CONSTANT_GRAPH.weights) for seed in (1, 1, 2)
    )
    assert first.weights == repeated.weights != other.weights


def test_blas_is_single_threaded_only_during_a_fit():
    def get_thread_counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    def check_thread_counts():
        assert get_thread_counts() == {1}
        yield 0.5

    Trainer()  # loads SciPy's BLAS
    with threadpool_limits(2):
        assert fit_stages(ScriptedOptimizer(check_thread_counts())).epochs == 1
        assert get_thread_counts() == {2}


@pytest.mark.parametrize(
    ("step_cost", "max_epochs", "stop_reason", "epochs", "round_count"),
    [
        (100, None, StopReason.COMPUTE_BUDGET, 30, 3),  # rounds of 300, 500 and 2200
        (100, 5, StopReason.MAX_EPOCHS, 5, 2),
        (4000, None, StopReason.COMPUTE_BUDGET, 1, 1),
    ],
)
def test_limits_apply_to_the_sum_of_all_rounds(
    rng, step_cost, max_epochs, stop_reason, epochs, round_count
):
    optimizer = ScriptedOptimizer([0.5] * 100, step_cost=step_cost)
    trainer = build_trainer(optimizer, max_epochs=max_epochs).with_gradient_count(3000)
    schedule = ObjectiveSchedule(build_quadratic(0), "none", 10, 10, rng)
    result = fit_in_rounds(trainer, schedule, CONSTANT_GRAPH.weights, None)
    assert summarize_result(result) == (stop_reason, epochs, 0.5**epochs)
    assert len(optimizer.initial_weights) == round_count
    assert [epoch for epoch, *_ in result.history] == list(range(1, epochs + 1))
