import os
import subprocess
import sys
import threading

import pytest

from rfann_cli.sources.function.callables import PythonCallable
from rfann_cli.utils.errors import RfannError

SCRIPT = """
import functools, math, threading
import numpy as np

GAINS, UNUSED, LOCK = np.array([1.0, 2.0]), 1, threading.Lock()

class Line:
    def __init__(self, length): self.length = length
    @property
    def delay(self): return self.length / 3e8

@functools.cache
def count(n): return 1 if n < 2 else n * count(n - 1)

def create_solver(offset, line):
    def solve(x, scale=5, *, mode="fast"):
        with LOCK:
            is_known = mode in {"fast", "slow", "exact"}
            return {"y": sum(gain * math.sin(x) for gain in GAINS) + count(3) + offset + line.delay}
    return solve

solve = functools.partial(create_solver(0.25, Line(0.125)), scale=6)
"""


def compute_script_digest(script, file_name="cell-1.py"):
    namespace = {"__name__": "__main__"}
    exec(compile(script, file_name, "exec"), namespace)
    return PythonCallable(namespace["solve"]).digest


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("2.0]", "2.5]"),
        ("3e8", "2e8"),
        ("n < 2", "n < 3"),
        ("math.sin", "math.cos"),
        ("0.25", "0.5"),
        ("0.125", "0.5"),
        ("scale=5", "scale=4"),
        ("scale=6", "scale=4"),
        ('mode="fast"', 'mode="slow"'),
        ('"exact"', '"other"'),
    ],
)
def test_digest_changes_with_any_code_or_value_that_the_callable_uses(old, new):
    assert compute_script_digest(SCRIPT.replace(old, new)) != compute_script_digest(SCRIPT)


def test_digest_ignores_unused_values_line_numbers_and_the_file_name():
    edited = "# a comment\n" + SCRIPT.replace("2.0]), 1,", "2.0]), 7,")
    assert compute_script_digest(edited, "cell-2.py") == compute_script_digest(SCRIPT)


def test_digest_is_the_same_in_another_process_and_follows_a_local_module(tmp_path):
    def compute_digest(script, hash_seed):
        (tmp_path / "helper.py").write_text(script)
        code = (
            f"import helper; from {PythonCallable.__module__} import PythonCallable\n"
            "print(PythonCallable(lambda x: helper.solve(x)).digest)"
        )
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        return subprocess.check_output([sys.executable, "-Bc", code], cwd=tmp_path, env=environment)

    digest = compute_digest(SCRIPT, "1")
    assert compute_digest(SCRIPT, "2") == digest
    assert compute_digest(SCRIPT.replace("3e8", "2e8"), "1") != digest


def test_callable_runs_in_the_calling_thread_and_its_results_are_cached(project, caplog):
    def solve(x):
        return {"y": 1 / (x - 1), "thread": float(threading.get_ident() % 2**50)}

    project.simulate(4, function=solve)
    table = project.simulate(5, function=solve)
    assert table["y"].tolist() == [1, 1 / 2, 1 / 3, 1 / 4]
    assert set(table["thread"]) == {threading.get_ident() % 2**50}
    assert project.count_attempts() == 4 + 2
    assert "ZeroDivisionError" in caplog.text


def test_parallel_callable_runs_in_other_processes(project):
    gain = 3
    table = project.simulate(3, function=lambda x: {"y": gain * x, "pid": os.getpid()}, parallel=2)
    assert table["y"].tolist() == [3, 6, 9]
    assert os.getpid() not in table["pid"]


def test_callable_that_cannot_be_copied_or_called_is_a_setting_error(project):
    lock = threading.Lock()
    with pytest.raises(RfannError, match=r"cannot be copied.*lock"):
        project.simulate(3, function=lambda x: {"y": x + lock.locked()}, timeout=10)
    with pytest.raises(RfannError, match="missing a required argument: 'w'"):
        project.simulate(3, function=lambda w: {"y": w})
