import numpy as np
import pytest
from polling import wait_for_exit
from pydantic import ValidationError

from rfann_cli.utils.errors import RfannError

INPUTS = {"r": {"values": [25, 100]}, "freq": {"sweep": [1e9, 2e9, 3e9]}}
SERIES_RESISTOR = """
import numpy as np
from helper import LOAD

def solve(r, freq):
    print("solving")
    s21 = 2 * LOAD / (r + 2 * LOAD) + 0 * freq
    s = np.array([[1 - s21, s21], [s21, 1 - s21]]).transpose(2, 0, 1)
    return {"S": s, "z": r + 1j * freq, "current": 3}
"""


@pytest.mark.parametrize("vectorized", [False, True])
def test_matrices_complex_outputs_and_units_are_converted_to_columns(project, vectorized, capfd):
    project.write_file("helper.py", "LOAD = 50")
    project.write_file("model.py", SERIES_RESISTOR)
    table = project.simulate(
        INPUTS, function="model.py:solve", vectorized=vectorized, units={"current": "mA"}
    )
    assert table.get_complex("S21").tolist() == [0.8] * 3 + [0.5] * 3
    np.testing.assert_array_equal(table.get_complex("z"), table["r"] + 1j * table["freq"])
    assert (table["current"][0], table.get_unit("current"), table.swept) == (3e-3, "A", ("freq",))
    assert capfd.readouterr().out == ""


def test_results_are_reused_and_one_process_serves_many_designs(project):
    project.write_file("model.py", "import os\ndef solve(x): return {'pid': os.getpid(), 'y': x}")
    project.simulate(3, function="model.py:solve", parallel=1)
    pids = project.simulate(5, function="model.py:solve", parallel=1)["pid"]
    assert (project.count_attempts(), len(set(pids))) == (5, 2)
    wait_for_exit(pids)


def test_scalar_output_is_broadcast_over_the_sweep(project):
    project.write_file("model.py", "def solve(r, freq): return {'y': r}")
    assert project.simulate(INPUTS, function="model.py:solve")["y"].tolist() == [25] * 3 + [100] * 3


def test_exception_crash_timeout_or_nan_fails_only_its_design(project, caplog, timeout_trigger):
    project.write_file(
        "model.py",
        "import os, time\ndef solve(x):\n"
        "    if x == 2: os.kill(os.getpid(), 9)\n"
        f"    if x == 3: open({str(timeout_trigger)!r}, 'w'); time.sleep(6000)\n"
        "    return {'y': float('nan') if x == 4 else 1 / (x - 1)}",
    )
    table = project.simulate(
        6, function="model.py:solve", timeout=3, max_failures="70%", parallel=1
    )
    assert table["x"].tolist() == [5, 6]
    for reason in ("ZeroDivisionError", "signal 9", "timed out", "finite"):
        assert reason in caplog.text


@pytest.mark.parametrize(
    ("function", "module_text", "pattern"),
    [
        ("model.py", "", "file.py:name"),
        ("absent.py:solve", "", r"generate\.function.*absent\.py"),
        ("model.py:solve", "def solver(x): ...", "no attribute 'solve'"),
        ("model.py:solve", "\ndef solve(x:", r"SyntaxError.*line 2"),
        ("model.py:solve", "def solve(w): ...", "missing a required argument: 'w'"),
        ("model.py:solve", "def solve(x): return x", "TypeError.*dict"),
        ("model.py:solve", "def solve(x): return {'y': 'high'}", "TypeError.*output y"),
        ("model.py:solve", "def solve(x): return {'a': [1, 2], 'b': [1, 2, 3]}", r"b \(3,\)"),
    ],
)
def test_invalid_function_raises_an_error_that_names_the_cause(
    project, function, module_text, pattern
):
    project.write_file("model.py", module_text)
    with pytest.raises((ValidationError, RfannError), match=pattern):
        project.simulate(1, function=function)


def test_vectorized_exception_is_reported_with_its_traceback(project):
    project.write_file("model.py", "def solve(x):\n    return {'y': float(x)}")
    with pytest.raises(RfannError, match=r'model.py", line 2'):
        project.simulate(3, function="model.py:solve", vectorized=True)


def test_integral_input_is_a_float_that_range_accepts(project):
    module_text = (
        "import numpy as np\ndef solve(x): return {'y': sum(range(x)) + np.full_like(x, 0.5)}"
    )
    project.write_file("model.py", module_text)
    assert project.simulate(3, function="model.py:solve")["y"].tolist() == [0.5, 1.5, 3.5]


@pytest.mark.parametrize(
    ("outputs", "check", "design"),
    [
        ("{'y': freq}", "identical", "x=1"),
        ("{'S21': 0j * x}", "zeros", "x=1"),
        ("{'y': (100 + x) * (x != 4)}", "zeros", "x=4"),
        ("{'S11': 0.5j + 1e6 * (x == 5)}", "magnitude", "x=5"),
    ],
)
def test_vectorized_results_are_validated_unless_the_check_is_skipped(
    project, outputs, check, design
):
    project.write_file("model.py", f"def solve(x, freq): return {outputs}")
    inputs = {"x": {"values": list(range(1, 9))}, "freq": {"sweep": [1e9, 2e9]}}
    section = {"function": "model.py:solve", "vectorized": True}
    with pytest.raises(RfannError, match=rf"{design}.*`{check}`.*generate\.skip_checks"):
        project.simulate(inputs, **section)
    assert len(project.simulate(inputs, **section, skip_checks=[check, "identical"])) == 16
