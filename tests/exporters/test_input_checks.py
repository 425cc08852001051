"""Exports of a model with a text input, a whole number, listed values and a constraint."""

import runpy

import numpy as np
import pytest

from rfann_cli.exporters.formats import _select_parameter_defaults
from rfann_cli.graph import Graph
from rfann_cli.models.base import Model
from rfann_cli.models.constraints import Constraint
from rfann_cli.models.encoding import add_encoding
from rfann_cli.models.scaling import Column
from rfann_cli.utils.errors import UsageError

OPTIONS = ("M4", "M5", "M6")
INPUTS = (
    Column(name="v", unit="V", low=-1, high=1),
    Column(name="d", unit="m", low=2e-5, high=1e-4),
    Column(name="turns", low=1, high=6, integer=True),
    Column(name="h", low=0.5, high=2, values=(0.5, 0.8, 2)),
    Column(name="metal", low=0, high=2, options=OPTIONS, values=(0, 1, 2)),
)
VALID = {"d": 9e-5, "turns": 3, "h": 0.8, "metal": 1}
INVALID = [
    ({"turns": 1.74}, "turns_is_not_a_whole_number"),
    ({"metal": 0.5}, "metal_is_not_one_of_its_listed_values"),
    ({"h": 1}, "h_is_not_one_of_its_listed_values"),
    ({"d": 5.9e-5}, "constraint_1_is_violated"),
    ({"metal": 2, "turns": 1}, "constraint_2_is_violated"),
]


@pytest.fixture
def model():
    """y = v turns h, times 10, 30 or 20 for the three metals."""
    indicators = [Column(name=f"metal={option}", low=0, high=1) for option in OPTIONS]
    units = {column.name: column.unit for column in INPUTS}
    texts = ["2 * turns * 10 um <= d", "not (metal == M6 and turns^2 < 2)"]
    encoded = Model(
        inputs=[*INPUTS[:-1], *indicators],
        outputs=[Column(name="y", low=0, high=1)],
        graph=Graph.trace(lambda x: x[0] * x[2] * x[3] * (x[4] * 10 + x[5] * 30 + x[6] * 20), 7),
        constraints=[Constraint.parse(text, units, {"metal": OPTIONS}, {}) for text in texts],
    )
    return add_encoding(encoded, INPUTS)


def test_code_is_nan_for_designs_that_do_not_exist(model, run_code):
    designs = [VALID, VALID | {"d": 6e-5}, *(VALID | change for change, _ in INVALID[2:])]
    designs.append(VALID | {"turns": 1.74})
    y = run_code(model, np.array([[1, *design.values()] for design in designs]).T)
    np.testing.assert_allclose(y[0], [72, 72, *[np.nan] * 4])


def test_python_takes_options_as_text(model, export):
    predict = runpy.run_path(export(model, "python", "net.py"))["predict"]
    assert predict(VALID, v=1, metal=["M6", "M4"])["y"] == pytest.approx([48, 24])
    with pytest.raises(ValueError, match="not 'M7'"):
        predict(VALID, v=1, metal="M7")


def test_spice_stops_on_designs_that_do_not_exist(model, export, ngspice):
    def simulate(design):
        assignments = " ".join(f"{name}={value}" for name, value in design.items())
        return ngspice(f"V1 a 0 1\nX1 a b net {assignments}", "op", "v(b)")[-1]

    assert "0 for M4, 1 for M5, 2 for M6" in export(model, "spice", "net.sub").read_text()
    assert simulate(VALID) == pytest.approx(72)
    assert simulate(VALID | {"d": "60u"}) == pytest.approx(72)  # on the constraint's boundary
    for change, failure in INVALID:
        with pytest.raises(AssertionError):
            simulate(VALID | change)
        assert failure in ngspice.log


def test_verilog_a_stops_on_designs_that_do_not_exist(model, export, vacask):
    def simulate(design):
        assignments = " ".join(f"{name}={value}" for name, value in design.items())
        return vacask(f"v1 (a 0) vsource dc=1\nx1 (a b) net {assignments}", "op")["b"]

    export(model, "verilog-a", "net.va")
    assert simulate(VALID) == pytest.approx(72)
    with pytest.raises(AssertionError, match="turns_is_not_a_whole_number"):
        simulate(VALID | {"turns": 1.74})


def test_verilog_a_with_checks_compiles(model, verilogae):
    assert verilogae(model, {"br_v": [1]}, VALID)[0] == pytest.approx(72)


def test_default_parameters_exist_and_satisfy_constraints(model):
    assert model.is_in_domain(_select_parameter_defaults(model, {}), v=0)
    defaults = _select_parameter_defaults(model, {"turns": np.array([4.0])})
    assert defaults["turns"] == 4
    assert model.is_in_domain(defaults, v=0)
    with pytest.raises(UsageError, match="no default parameters"):
        _select_parameter_defaults(model, {"turns": np.array([6.0])})


def test_mdif_names_options_and_omits_infeasible_designs(model, export):
    at = ["d=50um", "turns=2,3", "h=2", "metal=M4,M6", "v=0,1"]
    text = export(model, "mdif", "net.mdf", at=at).read_text()
    assert text.count('VAR metal(string) = "M6"') == 1
    assert "Omitted: 4 rows outside the constraint 2 * turns * 10 um <= d" in text
    with pytest.raises(UsageError, match=r"2\.5 does not exist"):
        export(model, "mdif", "net.mdf", at=[*at[:1], "turns=2.5", *at[2:]])
