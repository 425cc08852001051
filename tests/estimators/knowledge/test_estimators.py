"""Knowledge-based networks, on data that their structure can represent exactly."""

import numpy as np
import pytest

import rfann_cli as rfann
from rfann_cli.data.table import Table
from rfann_cli.estimators.knowledge.estimators import Difference, SpaceMapping
from rfann_cli.models.scaling import Column, Scale
from rfann_cli.sources import COMPONENTS
from rfann_cli.training.problem import Problem
from rfann_cli.training.trainer import Trainer
from rfann_cli.utils.errors import RfannError

A, B = np.random.default_rng(0).uniform(1, 2, (2, 300))[:, :40]
OUT_OF_RANGE = {"a": 4.0, "b": 3.0}
COLUMN_NAMES = {"inputs": ["a", "b"], "outputs": ["y"]}


def sample_function(function):
    return {"a": A, "b": B, "y": function(A, B)}


def build_problem(function):
    table = Table(sample_function(function))
    a, b, y = (Column.fit(name, "", table[name], Scale(kind="linear")) for name in "aby")
    return Problem(table, (a, b), (y,), ("a", "b"))


@pytest.mark.parametrize(
    ("kind", "settings", "fine_model"),
    [
        ("difference", {}, lambda a, b: a * np.log(b) + 0.1 * b),
        ("prior-input", {}, lambda a, b: 1.2 * a * np.log(b) - 0.1 * a),
        ("space-mapping", {}, lambda a, b: (a + 0.1) * np.log(1.1 * b + 0.1 * a)),
        (
            "knowledge",
            {"formula": {"y": "a * log(b + c*1e12)"}, "parameters": {"c": "0.1 pF"}, "regions": 1},
            lambda a, b: a * np.log(b + 0.3),
        ),
    ],
)
def test_each_kind_extrapolates_a_correction_of_its_form(
    run_on_columns, kind, settings, fine_model
):
    settings = {"kind": kind, "formula": {"y": "a * log(b)"}, "hidden": []} | settings
    _, model = run_on_columns(
        sample_function(fine_model), **COLUMN_NAMES, model=settings, train={"max_epochs": 200}
    )
    assert model.predict(OUT_OF_RANGE)["y"] == pytest.approx(fine_model(**OUT_OF_RANGE), rel=1e-4)
    complex_step = fine_model(4, 3 + 1e-20j).imag / 1e-20
    assert model.derivatives(OUT_OF_RANGE)["dy_db"] == pytest.approx(complex_step, rel=1e-3)


@pytest.mark.parametrize(
    "settings",
    [
        {"formula": {"y": "k * a^n"}, "parameters": {"k": 1, "n": 2}},
        {"formula": {"y": "sqrt(k * a)"}, "parameters": {"k": 1}},
    ],
    ids=["power", "root"],
)
def test_parameters_are_trained_with_a_root_of_zero_in_the_data(run_on_columns, settings):
    a, settings = np.linspace(0, 2, 40), {"kind": "difference", "hidden": []} | settings
    data = {"a": a, "y": 2 * np.sqrt(a)}
    _, model = run_on_columns(data, inputs=["a"], outputs=["y"], model=settings)
    assert model.predict({"a": [0, 9]})["y"] == pytest.approx([0, 6], abs=1e-6)


def test_complex_formula_gives_real_and_imaginary_outputs(run_on_columns):
    z = 20 + 1j * 2e9 * np.pi * A * 3e-9
    s11 = (z - 50) / (z + 50)
    settings = {
        "kind": "knowledge",
        "formula": {"z": "r + j*2*pi*freq*l", "S11": "(z - 50)/(z + 50)"},
        "parameters": {"r": "10 ohm", "l": "1 nH"},
    }
    data = {"freq": 1e9 * A, "S11_re": s11.real, "S11_im": s11.imag}
    results, _ = run_on_columns(data, inputs=["freq"], outputs=["S11"], model=settings)
    assert results["worst_s_error"] < 1e-5


def test_coarse_model_file_is_frozen_and_invalidates_the_run_when_changed(run_on_columns):
    def run(coarse_error):
        settings = {"kind": "difference", "formula": {"y": "a * log(b)"}, "hidden": []}
        data = sample_function(lambda a, b: a * np.log(b) + coarse_error * a)
        run_on_columns(data, "coarse", **COLUMN_NAMES, model=settings)
        settings = {"kind": "space-mapping", "coarse_model": "coarse/model.h5", "hidden": []}
        data = sample_function(lambda a, b: a * np.log(b + 0.2))
        return run_on_columns(data, **COLUMN_NAMES, model=settings)

    results, model = run(coarse_error=0)
    assert results["worst_error"] < 1e-5
    assert model.graph.parameter_count == 6
    assert run(coarse_error=1)[1].graph.weights != pytest.approx(model.graph.weights)


def test_with_coarse_model_embeds_a_model_from_memory():
    trainer = Trainer().with_settings(max_epochs=40)
    formula_estimator = Difference(formula={"y": "a * log(b)"}, hidden=())
    coarse_model = formula_estimator.fit(build_problem(lambda a, b: a * np.log(b)), trainer)
    estimator = SpaceMapping(component="microstrip", hidden=())
    problem = build_problem(lambda a, b: a * np.log(b + 0.2))
    model = estimator.with_coarse_model(coarse_model).fit(problem, trainer)
    assert model.predict(OUT_OF_RANGE)["y"] == pytest.approx(4 * np.log(3.2), rel=1e-4)
    assert estimator.load_coarse_model() is None


def test_coarse_columns_are_inputs_but_not_group_columns(run_on_columns):
    a, freq = np.repeat(A[:10], 6), np.tile(np.arange(1.0, 7), 10)
    data = {"a": a, "freq": 1e9 * freq, "coarse": np.sin(a * freq), "y": np.sin(a * freq) + a}
    settings = {"kind": "difference", "columns": {"y": "coarse"}, "hidden": []}
    results, model = run_on_columns(data, inputs=["a", "freq"], outputs=["y"], model=settings)
    assert results["rows"] == 6 * results["designs"]
    assert model.predict({"a": 1.5, "freq": 2e9, "coarse": 0.25})["y"] == pytest.approx(1.75, 1e-4)


def test_component_becomes_a_frozen_coarse_model(run_on_columns):
    width = np.geomspace(0.2e-3, 2e-3, 7)
    data = {"width": width, "L": COMPONENTS["microstrip"](width=width + 30e-6)["L"]}
    settings = {"kind": "space-mapping", "component": "microstrip", "hidden": []}
    results, _ = run_on_columns(data, inputs=["width"], outputs=["L"], model=settings)
    assert results["worst_error"] < 0.003
    assert rfann.info("run/model.h5")["weights"] == 2


@pytest.mark.parametrize(
    ("settings", "pattern"),
    [
        ({}, "formula, coarse_model, component, columns"),
        ({"formula": {"y": "a +"}}, r"formula.* y, 'a \+'"),
        ({"formula": {"y": "aa"}}, r"model\.formula\.y.* aa.*'a'"),
        ({"formula": {"z": "a"}}, "model.*output y"),
        ({"formula": {"y": "j*a"}}, r"model\.formula\.y.*complex"),
        ({"formula": {"y": "sqrt(a - 1.5)"}}, "coarse y .*finite at a=1"),
        ({"formula": {"y": "1 / sqrt(a - a)"}}, "coarse y .*finite"),
        ({"formula": {"y": "a"}, "parameters": {"k": 1}}, "parameters.* k"),
        ({"formula": {"z": "k", "y": "a"}, "parameters": {"k": 1}}, r"model\.parameters.*output"),
        ({"formula": {"y": "a"}, "parameters": {"a": 1}}, r"model\.parameters.*'a'.*input"),
        ({"columns": {"y": "absent"}}, "model.*'absent'"),
        ({"columns": {"y": "y"}}, r"model\.columns.*'y'.*output"),
        ({"component": "microstip"}, r"model\.component.*'microstrip'"),
        ({"component": "microstrip"}, r"model\.component.*width"),
    ],
)
def test_invalid_coarse_model_error_names_the_cause(run_on_columns, settings, pattern):
    with pytest.raises(RfannError, match=pattern):
        run_on_columns(
            sample_function(np.add), **COLUMN_NAMES, model={"kind": "difference"} | settings
        )


def test_expired_budget_skips_parameter_calibration(expired_trainer):
    def compute_error(trainer):
        estimator = Difference(formula={"y": "a^k"}, parameters={"k": 1})
        model = estimator.fit(build_problem(lambda a, b: a**3), trainer.with_settings(max_epochs=1))
        return abs(model.predict({"a": 1.9, "b": 1.5})["y"] - 1.9**3)

    assert compute_error(Trainer()) < 1e-3 < compute_error(expired_trainer)
