from functools import partial

import numpy as np
import pytest
from line_structures import STRUCTURES, compute_dielectric, simulate_bus

import rfann_cli as rfann
from rfann_cli.data.table import Table
from rfann_cli.estimators.line.estimator import Line
from rfann_cli.models.line_constants import add_line_constants
from rfann_cli.training.settings import TrainingSettings
from rfann_cli.training.trainer import Trainer
from rfann_cli.utils.errors import RfannError, SettingError


def shrink(name, design_count, varying_count=1, step=3):
    """Return the structure with few designs and frequencies, and its later inputs fixed."""
    structure = STRUCTURES[name]
    ranges = list(structure.ranges.items())
    fixed = {key: np.mean(bounds) for key, bounds in ranges[varying_count:]}
    return structure._replace(
        simulate=partial(structure.simulate, **fixed),
        ranges=dict(ranges[:varying_count]),
        frequencies=structure.frequencies[::step],
        design_count=design_count,
    )


@pytest.fixture(scope="module")
def fit_line(build_problem):
    def fit(structure, designs=None, trainer=None):
        designs = structure.draw_designs(0) if designs is None else designs
        problem = build_problem(*structure.compute_columns(designs))
        return Line(effort=0.3).fit(problem, trainer or Trainer())

    return fit


def compute_error(model, structure):
    """Return the largest error in S, between the training designs."""
    inputs, expected = structure.compute_columns(
        np.quantile(structure.draw_designs(0), [0.3, 0.6], axis=0)
    )
    predicted = Table(model.predict(inputs))
    return max(abs(predicted.get_complex(name) - values).max() for name, values in expected.items())


@pytest.mark.parametrize(
    ("name", "section_count"), [("bend", 2), ("antenna", 0), ("optical-bend", 1)]
)
def test_the_topology_is_found_and_predicts_new_designs(name, section_count, fit_line):
    structure = shrink(name, design_count=8)
    model = fit_line(structure)
    assert model.section_count == section_count
    assert compute_error(model, structure) < 0.01


def test_default_model_of_a_coupled_pair_has_its_rlgc_and_covering_intervals():
    structure = shrink("bus", design_count=6)._replace(
        simulate=partial(simulate_bus, spacing=2e-4, count=2)
    )
    inputs, outputs = structure.compute_columns(structure.draw_designs(0))
    # No input is called length.
    model = rfann.fit(
        {"x": inputs["length"], "freq": inputs["freq"]} | outputs,
        inputs=["x", "freq"],
        outputs=["S"],
        split={"test": 0},
    )
    assert "kind: line" in model.training_info.selection_summary
    new_inputs, new_outputs = structure.compute_columns(np.array([[0.09], [0.16]]))
    expected = Table({}).assign(new_outputs)
    bounds = model.interval(x=new_inputs["length"], freq=new_inputs["freq"]).items()
    assert (
        np.mean([(low <= expected[n]) & (expected[n] <= high) for n, (low, high) in bounds]) > 0.85
    )
    assert max(np.max(high - low) for _, (low, high) in bounds) < 0.005

    s, mutual_c = 2j * np.pi * 5e9, 2.2e-11 * np.exp(-1)
    z, mutual_z = s * 3.3e-7 + 4 + 6e-4 * np.sqrt(s), s * 3.3e-7 * 0.45 / (1 + 2 / 1.2)
    y, mutual_y = s * compute_dielectric(s, 0.01) * np.array([1.05e-10 + 0.7 * mutual_c, -mutual_c])
    constants = add_line_constants(model, Table({"x": np.array([0.12]), "freq": np.array([5e9])}))
    expected = {
        "R11": z.real,
        "G22": y.real,
        "L11": z.imag / s.imag,
        "L21": mutual_z.imag / s.imag,
        "C11": y.imag / s.imag,
        "C21": mutual_y.imag / s.imag,
        "Zmode1": np.sqrt((z + mutual_z) / (y + mutual_y)).real,
        "Zmode2": np.sqrt((z - mutual_z) / (y - mutual_y)).real,
    }
    for name, value in expected.items():
        assert constants[name][0] == pytest.approx(value, rel=0.03 if name[0] in "RG" else 0.003), (
            name
        )


def test_one_design_is_fitted_without_a_claim_of_accuracy(build_problem):
    structure = shrink("bus", design_count=1)._replace(
        simulate=partial(simulate_bus, spacing=1, count=1)
    )
    inputs, outputs = structure.compute_columns(np.array([[0.05]]))
    model = Line().fit(build_problem({"freq": inputs["freq"]}, outputs), Trainer())
    assert (
        abs(model.predict_s_parameters({}, inputs["freq"])[:, 1, 0] - outputs["S21"]).max() < 0.002
    )
    assert model.training_info.held_out_error is None


def test_a_coarse_frequency_step_is_refused_with_the_step_needed(fit_line):
    with pytest.raises(RfannError, match=r"step of 1.5 GHz is too coarse.* at most [56]\d0 MHz"):
        fit_line(shrink("pads", design_count=15, step=15))


def test_designs_that_leave_the_delay_undetermined_are_refused(fit_line):
    structure = shrink("pads", design_count=8)

    def simulate_irregular(freq, length):
        return STRUCTURES["bus"].simulate(freq, length + 0.01 * np.sin(900 * length), 2e-4, 1)

    with pytest.raises(RfannError, match=r"8 designs are too far apart.* apart in length"):
        fit_line(structure._replace(simulate=simulate_irregular))


def test_regular_designs_that_alias_the_phase_limit_the_domain(fit_line):
    structure = shrink("optical-bend", design_count=8, step=4)
    model = fit_line(structure, designs=np.linspace(5e-6, 4e-5, 8)[:, None])
    assert model.is_in_domain(straight=[1e-5, 1.2e-5], freq=1.9e14).tolist() == [True, False]


def test_an_expired_deadline_still_gives_a_passive_model(fit_line):
    trainer = Trainer(TrainingSettings(max_seconds=1e-6))
    model = fit_line(shrink("pads", design_count=8), trainer=trainer)
    assert model.training_info.stop_reason == "max_seconds"
    assert np.linalg.norm(model.predict_s_parameters({"length": 0.1}, 1e10)[0], 2) <= 1


def test_active_data_is_refused(build_problem, build_sweeps):
    inputs = build_sweeps(3, 20)
    problem = build_problem(inputs, {"S21": 3 * np.exp(-1e-8j * inputs["w"] * inputs["freq"])})
    with pytest.raises(SettingError, match="passive and reciprocal"):
        Line().fit(problem, Trainer())
