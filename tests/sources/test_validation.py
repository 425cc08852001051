import numpy as np
import pytest

import rfann_cli as rfann
from rfann_cli.data.table import Table
from rfann_cli.sources.campaign.validation import OutputSelector, compare_results, find_defect
from rfann_cli.sources.designs import Design
from rfann_cli.utils.errors import RfannError

FREQUENCIES = np.arange(1, 11) * 1e9


def create_result(x, freq=FREQUENCIES, **outputs):
    design = Design(Table({"x": np.full(10, float(x)), "freq": FREQUENCIES}, swept=("freq",)))
    columns = {name: np.full(len(freq), value) for name, value in outputs.items()}
    return design, Table({"freq": freq}, swept=("freq",)).assign(columns)


@pytest.mark.parametrize(
    ("arguments", "is_valid"),
    [
        ({"S11": 3e5j}, False),
        ({"S21": 3e5 + 0j}, False),
        ({"S11_db": 110.0}, False),
        ({"S11": 0j, "S21": 0j}, False),
        ({"S11": 0.1j, "freq": FREQUENCIES[:3]}, False),
        ({"S11": 0j, "S21": 1e4 + 0j}, True),
        ({"S11": 20j}, True),
        ({"S21_db": 0.0, "S21_deg": 0.0}, True),
        ({"S21_db": 0.0, "S12_db": 0.0}, True),
        ({"S11_db": 0.0}, True),
        ({"S11_db": 0.0, "S21_db": 0.0}, False),
        ({"S21_db": -np.inf}, False),
        ({"S21_mag": 0.0}, False),
        ({"Z11": 3e5j}, True),
        ({"S11": 0.1j, "freq": FREQUENCIES[:9]}, True),
    ],
)
def test_find_defect_rejects_implausible_s_parameters_and_truncated_sweeps(arguments, is_valid):
    assert (find_defect(*create_result(1, **arguments), True, ()) is None) == is_valid


@pytest.mark.parametrize(
    ("get_arguments", "expected_keys"),
    [
        (lambda x: {"y": 1.0}, "0123456789"),
        (lambda x: {"y": 0.0 if x == 9 else 10.0 + x}, "9"),
        (lambda x: {"y": max(0.0, x - 3) ** 2}, ""),
        (lambda x: {"y": min(x, 3.0)}, ""),
        (lambda x: {"y": 0.0 if x == 9 else 10.0 + x, "z0": 50.0}, "9"),
        (lambda x: {"y": x + 1.0, "z0": 50.0, "leakage": 0.0}, ""),
        (lambda x: {"y": x + 1.0, "freq": FREQUENCIES[: 9 if x < 8 else 10]}, "01234567"),
        (lambda x: {"y": x + 1.0, "freq": np.linspace(1e9, 1e10 if x else 5e9, 20 - x)}, "0"),
        (lambda x: {"y": x + 1.0, "freq": np.linspace(2e9, 3e9, 5) * (1 + x / 10)}, ""),
    ],
)
def test_compare_results_rejects_identical_isolated_zero_and_truncated_results(
    get_arguments, expected_keys
):
    results = {str(x): create_result(x, **get_arguments(x)) for x in range(10)}
    assert "".join(sorted(compare_results(results, ()))) == expected_keys


def test_identical_curves_stop_early_and_skip_checks_restores_them(project):
    project.write_file("fixed.csv", "freq,y\n1e9,1\n2e9,2\n")
    section = {"command": "cp {config_dir}/fixed.csv out.csv", "result": "out.csv", "parallel": 1}
    with pytest.raises(RfannError, match="identical"):
        project.simulate(20, **section)
    assert (project.count_attempts(), project.list_cached_results()) == (10, [])
    assert len(project.simulate(20, **section, skip_checks="identical")) == 40
    assert project.count_attempts() == 20


@pytest.mark.parametrize(
    ("outputs", "expected_names"),
    [
        (["gain"], "gain"),
        (["GAIN"], "gain"),
        (["S11_db"], "S11_re S11_im"),
        (["Z", "gain"], "S11_re S11_im gain"),
        (["Q"], "S11_re S11_im"),
        (["missing"], "S11_re S11_im gain cpu_time"),
        ([], "S11_re S11_im gain cpu_time"),
    ],
)
def test_output_selector_keeps_the_columns_that_the_outputs_come_from(outputs, expected_names):
    design, result = create_result(1, S11=0.5j, gain=2.0, cpu_time=3.0)
    selected = OutputSelector(outputs).select_columns(design, result)
    assert list(selected.columns) == ["freq", *expected_names.split()]


@pytest.mark.parametrize("is_vectorized", [False, True])
@pytest.mark.parametrize(("expression", "check"), [("0*x + 1", "identical"), ("x*(x<16)", "zeros")])
def test_unused_column_does_not_mask_a_defect(project, is_vectorized, expression, check):
    project.write_file("model.py", f"def solve(x): return {{'y': {expression}, 'cpu_time': x}}")
    project.write_file(
        "config.yaml",
        "inputs: {x: {values: [11, 12, 13, 14, 15, 16]}}\noutputs: [y]\nsample: grid\ngenerate: "
        f"{{function: 'model.py:solve', vectorized: {is_vectorized}, max_failures: 0}}",
    )
    with pytest.raises(RfannError, match=f"`{check}`"):
        rfann.generate(project.directory / "config.yaml", folder=project.run_directory)
