"""The decisions of the schedule, with scripted validation errors in place of training."""

from dataclasses import replace

import pytest

from rfann_cli.estimators.ensemble.architecture import Architecture
from rfann_cli.model_selection.ensemble_trainer import EnsembleTrainer
from rfann_cli.model_selection.regularization_schedule import (
    WARM_UP_L2_STRENGTH,
    RegularizationSchedule,
)
from rfann_cli.training.cross_validation import GroupKFold
from rfann_cli.training.trainer import Trainer


@pytest.fixture
def build_schedule(build_problem, build_sweeps):
    """Return a factory of a schedule and six members, whose errors come from `get_error`."""

    def build_scripted_schedule(get_error):
        x = build_sweeps(24, 3)
        trainer = EnsembleTrainer(GroupKFold(build_problem(x, {"y": x["w"]}), 0), Trainer(), 1)
        trainer.train_members = lambda members, *_: [
            replace(member, validation_error=get_error(member)) for member in members
        ]
        members = [trainer.create_member(Architecture((2,)), index % 3) for index in range(6)]
        return RegularizationSchedule(trainer, gradient_count=1000, row_count=72), members

    return build_scripted_schedule


@pytest.mark.parametrize(("l2_error", "expected"), [(2, "bayesian"), (0.5, WARM_UP_L2_STRENGTH)])
def test_warm_up_returns_the_phase_with_the_lower_error(build_schedule, l2_error, expected):
    schedule, members = build_schedule(lambda m: 1 if m.regularization == "bayesian" else l2_error)
    results = {(m.regularization, m.warm_up_error) for m in schedule.warm_up(members)}
    assert results == {(expected, l2_error)}


@pytest.mark.parametrize(
    ("plain_error", "expected"), [(0.5, {False}), (0.9, {False, True}), (2, {True})]
)
def test_select_features_drops_only_a_clearly_worse_set(build_schedule, plain_error, expected):
    schedule, members = build_schedule(lambda m: 1 if m.architecture.power_laws else plain_error)
    members = schedule.select_features(members)
    assert {member.architecture.power_laws for member in members} == expected
    assert sorted(member.fold_index for member in members) == [0, 0, 1, 1, 2, 2]
    assert len({member.seed for member in members}) == 6


def test_select_regularization_assigns_one_strength_to_all_members(build_schedule):
    schedule, (member, *_) = build_schedule(get_error=None)
    released = replace(member, validation_error=0.001, warm_up_error=0.01)
    regularized = replace(released, regularization=WARM_UP_L2_STRENGTH, validation_error=0.01)
    members = schedule.select_regularization([released, released, regularized])
    assert {member.regularization for member in members} == {"bayesian"}


@pytest.mark.parametrize(
    ("errors", "expected_index"), [((1, 0.99, 0.98), 0), ((1, 0.8, 0.9), 1), ((1, 0.8, 0.5), 2)]
)
def test_select_regularization_needs_a_margin_for_a_weaker_strength(
    build_schedule, errors, expected_index
):
    error_by_strength = {}

    def get_error(member):
        if member.regularization not in error_by_strength:
            error_by_strength[member.regularization] = errors[len(error_by_strength)]
        return error_by_strength[member.regularization]

    schedule, members = build_schedule(get_error)
    members = [replace(member, validation_error=0.1, warm_up_error=0.1) for member in members]
    selected = {member.regularization for member in schedule.select_regularization(members)}
    assert selected == {list(error_by_strength)[expected_index]}
