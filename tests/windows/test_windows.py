"""What differs on Windows. On Linux, run_under_wine.sh runs these."""

import json
import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import pytest
from polling import wait_for_exit, wait_until

import rfann_cli as rfann
from rfann_cli.utils.files import write_text

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows or Wine")

RFANN = [sys.executable, "-m", "rfann_cli"]
SOLVER = """
import os, subprocess, sys, time
from pathlib import Path

project, x = Path(__file__).parent, float(sys.argv[1])
limit = project / "hang_after"
if limit.exists() and len(list(Path.cwd().parent.iterdir())) > int(limit.read_text()):
    Path("out.csv").write_text("y\\n")
    # The launcher exits, so its child is in no tree of parents and children.
    launch = "import subprocess as s, sys; print(s.Popen(sys.argv[1:], stdout=-3).pid)"
    sleep = [sys.executable, "-Sc", "import time; time.sleep(600)"]
    orphan = int(subprocess.check_output([sys.executable, "-Sc", launch, *sleep]))
    for pid in (orphan, os.getpid()):
        (project / f"{pid}.pid").touch()
    time.sleep(600)
Path("out.csv").write_text(f"y\\n{1.0 * x * x}\\n")
"""
CONFIG = """
inputs: {x: [1, 2]}
outputs: [y]
sample: {count: %d}
model: kriging
generate:
  result: out.csv
  parallel: 2
  command: %s
"""
COMMAND = r"""'{python} -S {config_dir}\solve.py {x}'"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The working directory, whose name has characters that cmd.exe and cp1252 mishandle."""
    directory = tmp_path / "R&D (x86) 5\N{MICRO SIGN}m"
    directory.mkdir()
    monkeypatch.chdir(directory)
    (directory / "solve.py").write_text(SOLVER)
    return directory


def write_config(command=COMMAND, count=3, extra=""):
    Path("a.yaml").write_text(CONFIG % (count, command) + extra, encoding="utf-8")


def generate_gain(**options):
    """Run `generate`, and return y / x^2."""
    table = rfann.import_files(rfann.generate("a.yaml", **options))
    [gain] = set((table["y"] / table["x"] ** 2).round(9))
    return gain


def list_pids():
    return [int(path.stem) for path in Path().glob("*.pid")]


def count_attempts():
    return len(list(Path().glob("runs/a/simulations/*/work/*")))


def send_ctrl_c(pid):
    """Press Ctrl-C in the console of `pid`, from a process that attaches to it."""
    script = (
        "import ctypes; k = ctypes.windll.kernel32; k.FreeConsole();"
        f"assert k.AttachConsole({pid}); k.SetConsoleCtrlHandler(None, True);"
        "assert k.GenerateConsoleCtrlEvent(0, 0)"
    )
    subprocess.run([sys.executable, "-Sc", script], check=True)


@pytest.mark.parametrize(("stop", "status"), [("kill", 1), ("ctrl-c", 130)])
def test_stopped_campaign_leaves_no_solver_and_resumes(project, stop, status):
    write_config(count=12)
    Path("hang_after").write_text("6")
    with subprocess.Popen(
        [*RFANN, "run", "a.yaml"], creationflags=subprocess.CREATE_NO_WINDOW, stderr=subprocess.PIPE
    ) as campaign:
        wait_until(lambda: len(list_pids()) == 4 or campaign.poll() is not None)
        with pytest.raises(rfann.RfannError, match="in use by another"):
            rfann.generate("a.yaml")
        campaign.kill() if stop == "kill" else send_ctrl_c(campaign.pid)
        assert b"Traceback" not in campaign.communicate(timeout=120)[1]
    assert campaign.returncode == status
    wait_for_exit(list_pids())

    Path("hang_after").unlink()
    assert rfann.run("a.yaml", threads=1)["worst_error"] < 0.01
    assert count_attempts() == 12 + 2


def test_timeout_kills_every_descendant(project):
    write_config(count=1, extra="  timeout: 10 s")
    Path("hang_after").write_text("0")
    with pytest.raises(rfann.RfannError, match="timed out"):
        rfann.generate("a.yaml")
    assert len(list_pids()) == 2
    wait_for_exit(list_pids())


@pytest.mark.parametrize(
    ("command", "extra"),
    [
        (COMMAND, ""),
        (r"""'"PYTHON" -S "PROJECT\solve.py" {x}'""", ""),
        (r"""[python, -S, 'PROJECT\solve.py', '{x}']""", ""),
        (r"""cmd /c '{python} -S {config_dir}\solve.py {x} > solver.txt'""", ""),
        (r"""'{config_dir}\wrapper.bat {x}'""", ""),
        (r"""'{config_dir}\wrapper {x}'""", ""),
        (r"""cmd /c {config_dir}\wrapper.bat {x}""", ""),
        ("template.bat", "  templates: template.bat"),
    ],
)
def test_command_runs_and_an_edit_of_its_script_invalidates_the_cache(project, command, extra):
    Path("wrapper.bat").write_text('@echo off\nrem it\'s a test\npython -S "%~dp0solve.py" %1\n')
    Path("template.bat").write_text('{python} -S "{config_dir}\\solve.py" {x}\n')
    command = command.replace("PYTHON", sys.executable).replace("PROJECT", str(project))
    write_config(command, count=2, extra=extra)
    assert generate_gain() == generate_gain(force=True) == 1
    assert count_attempts() == 2
    Path("solve.py").write_text(SOLVER.replace("{1.0", "{3.0"))
    assert generate_gain() == 3


@pytest.mark.parametrize(
    ("command", "pattern"),
    [
        (r"C:\Program Files\solver.exe {x}", "put it in quotes"),
        (r'"C:\Program Files\solver.exe" {x}', "single quotes"),
        ("solve {x} > out.csv", "cmd /c"),
        ("[wrapper.bat, 50%, '{x}']", "would interpret the '%'"),
        ("""'{python} -Sc "import os; os._exit(-1073741819)" {x}'""", "0xC0000005"),
    ],
)
def test_invalid_command_names_the_cause(project, command, pattern):
    Path("wrapper.bat").touch()
    write_config(command, count=1, extra="  templates: wrapper.bat")
    with pytest.raises(rfann.RfannError, match=pattern):
        rfann.generate("a.yaml")


@pytest.mark.parametrize("function", ["model.py:solve", lambda x: {"y": x * x}])
def test_function_runs_in_host_processes(project, function):
    Path("model.py").write_text("def solve(x):\n    print('\\u03a9')\n    return {'y': x * x}")
    write_config()
    assert generate_gain(overrides={"generate": {"function": function, "parallel": 2}}) == 1


def test_every_command_works_across_drives_with_text_outside_cp1252(project):
    if "RFANN_SECOND_DRIVE" not in os.environ:
        pytest.skip("set RFANN_SECOND_DRIVE to a directory on another drive")

    def run_command(line):
        words = [word.replace("OTHER", other) for word in line.split()]
        result = subprocess.run([*RFANN, *words], capture_output=True, encoding="utf-8")
        assert result.returncode == 0, result.stderr
        return result.stdout

    name = "\N{GREEK CAPITAL LETTER GAMMA}"
    rows = "".join(f"{x / 10},{x * x / 100}\n" for x in range(10, 40))
    Path("spec.yaml").write_text(
        f"goals: [{name} above 4]\ntolerances: {{x: 1%}}\ntrials: 100", encoding="utf-8"
    )
    with tempfile.TemporaryDirectory(dir=os.environ["RFANN_SECOND_DRIVE"]) as other:
        assert Path(other).drive != project.drive
        Path(other, "data.csv").write_text(f"x,{name}\n{rows}", encoding="utf-8")
        run_command(r"init OTHER\*.csv -o a.yaml")
        options = r"--dir OTHER\run --set model.effort=0.02"
        assert name in run_command(f"run a.yaml {options}")
        run_command(f"report a.yaml {options} -o report.html")
        run_command(f"export a.yaml {options} --to c -o part.c")
        assert name in run_command(r"info OTHER\run\model.h5")
        assert "RMS" in run_command(r"compare OTHER\run\model.h5 --data OTHER\data.csv")
        assert name in run_command(r"predict OTHER\run\model.h5 OTHER\data.csv")
        assert json.loads(run_command(r"optimize OTHER\run\model.h5 spec.yaml --json"))["met"]
        assert name in run_command(r"yield OTHER\run\model.h5 spec.yaml")
        write_config()
        assert generate_gain(folder=Path(other, "simulated")) == 1
    assert name in Path("report.html").read_text("utf-8")


def test_file_that_another_program_holds_is_replaced_once_it_closes(tmp_path):
    write_text(path := tmp_path / "a.txt", "old")
    with path.open() as file:
        with pytest.raises(rfann.RfannError, match="close the program"):
            write_text(path, "new")
        assert (list(tmp_path.iterdir()), file.read()) == ([path], "old")
        threading.Timer(0.1, file.close).start()
        write_text(path, "new")
    assert path.read_text() == "new"
