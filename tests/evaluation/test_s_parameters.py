from dataclasses import replace

import numpy as np
import pytest

from rfann_cli.data.table import Subset, Table
from rfann_cli.evaluation.diagnosis import MISSED_RESONANCES_ADVICE
from rfann_cli.evaluation.evaluate import evaluate_model
from rfann_cli.evaluation.limits import Limits
from rfann_cli.evaluation.result import Resonances
from rfann_cli.evaluation.s_parameters import check_passivity, check_reciprocity, compare_resonances
from rfann_cli.evaluation.verdict import Verdict
from rfann_cli.graph import Graph, affine
from rfann_cli.models import Model
from rfann_cli.models.scaling import Column


def build_table(**entries):
    return Table({}).assign({name: np.array(values, complex) for name, values in entries.items()})


def build_notch_table(center_frequencies, depth=1.0, half_width=5e7):
    """Return one design, with one notch in S11, for each of `center_frequencies`."""
    freq = np.tile(np.linspace(1e9, 2e9, 201), len(center_frequencies))
    designs = np.repeat(np.arange(len(center_frequencies)), 201)
    s11 = 1 - depth / (1 + 1j * (freq - np.array(center_frequencies)[designs]) / half_width)
    return Table({"w": designs, "freq": freq}).assign({"S11": s11})


def evaluate_constant_model(measured, **entries):
    """Test a model with constant `entries`. The first design is the training set."""
    constants = {name: values[0] for name, values in build_table(**entries).columns.items()}
    model = Model(
        inputs=[Column(name="w", low=0, high=3), Column(name="freq", low=1e9, high=2e9)],
        outputs=[Column(name=name, low=-1, high=1) for name in constants],
        graph=Graph.trace(
            lambda x: affine(x, np.zeros((len(constants), 2))) + np.r_[*constants.values()], 2
        ),
    )
    subsets = np.where(measured["w"] > 0, Subset.TEST, Subset.TRAINING)
    return evaluate_model(model, replace(measured, subsets=subsets), ["w"], Limits())[0]


def test_passivity_detects_gain_although_no_entry_exceeds_one():
    active = build_table(S11=[0.7, 0.6], S21=[0.7, 0.8j], S22=[0.7, 0.6])
    passivity = check_passivity(active, active.take([1]), is_guaranteed=False)
    assert passivity.max_singular_value == pytest.approx(1.4)
    assert passivity.data_max_singular_value == pytest.approx(1)
    assert passivity.active_fraction == 0.5


def test_passivity_of_one_column_of_s_uses_its_norm():
    table = build_table(S11=[0.6], S21=[0.8])
    assert check_passivity(table, table, is_guaranteed=False).max_singular_value == pytest.approx(1)


def test_reciprocity_requires_both_entries_of_a_pair():
    predicted, measured = build_table(S21=[0.5], S12=[0.4]), build_table(S21=[0.5], S12=[0.5])
    assert check_reciprocity(predicted, measured).model_dump() == pytest.approx(
        {"max_asymmetry": 0.1, "data_max_asymmetry": 0}
    )
    unpaired = build_table(S11=[1], S21=[1])
    assert check_reciprocity(unpaired, unpaired) is None


def test_resonance_shift_below_the_frequency_step_is_measured():
    predicted, measured = build_notch_table([1.3013e9, 1.6e9]), build_notch_table([1.3e9, 1.6e9])
    expected = {"count": 2, "missed": 0, "average_error": 5e-4, "worst_error": 1e-3}
    resonances = compare_resonances(predicted, measured, ["w"])
    assert resonances.model_dump() == pytest.approx(expected, rel=0.02)


def test_resonance_absent_from_the_prediction_counts_as_missed():
    flat, notched = build_notch_table([1.3e9], depth=0), build_notch_table([1.3e9])
    assert compare_resonances(flat, notched, ["w"]) == Resonances(count=1, missed_count=1)
    assert compare_resonances(notched, flat, ["w"]) is None


@pytest.mark.parametrize(
    ("s21", "topics"), [(0.5, ["Passive", "Reciprocity:"]), (0.9, ["Passive"]), (5, [])]
)
def test_findings_mention_passivity_and_reciprocity_only_if_the_data_has_them(s21, topics):
    inputs = build_notch_table([1.5e9] * 4).select(["w", "freq"])
    ones = np.ones(len(inputs), complex)
    measured = inputs.assign({"S21": s21 * ones, "S12": 0.5 * ones})
    result = evaluate_constant_model(measured, S21=[s21], S12=[0.5])
    assert [finding.split()[0] for finding in result.findings] == topics
    assert result.reciprocity.max_asymmetry == pytest.approx(s21 - 0.5)


def test_missed_narrow_resonances_prevent_a_good_verdict():
    measured = build_notch_table([1.2e9, 1.4e9, 1.6e9, 1.8e9], depth=0.3, half_width=1e6)
    result = evaluate_constant_model(measured, S11=[1])
    assert result.metrics["rms_error"] < 0.01
    assert (result.verdict, result.advice) == (Verdict.UNDERFITTING, MISSED_RESONANCES_ADVICE)
