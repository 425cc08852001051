import subprocess
import sys

import pytest

import rfann_cli as rfann
from rfann_cli.cli import main


def test_cli_import_loads_no_heavy_library():
    script = "import sys, rfann_cli.cli; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "rich", "pydantic", "yaml", "h5py"} & set(modules)


@pytest.mark.parametrize("command", main.commands)
def test_every_command_has_help_and_a_public_function(cli, command):
    assert command in cli([command, "--help"]).stdout
    function_name = {"import": "import_files", "yield": "estimate_yield"}.get(command, command)
    assert callable(getattr(rfann, function_name))


@pytest.mark.parametrize("options", ["--shard 2", "--shard 1/2 --force"])
def test_invalid_shard_options_are_a_usage_error(cli, options):
    assert "--shard" in cli(f"generate config.yaml {options}", status=2).stderr
