"""One attempt of a Python function: a call here or in a host process, and reading the result."""

import json
import re
import subprocess
import sys
from abc import abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.data.table import Array, Table
from rfann_cli.rf.ports import from_matrices
from rfann_cli.sources.campaign.processes import SimulationError, Supervisor, format_exit_code
from rfann_cli.sources.campaign.runner import LOG_NAME, Runner, append_last_log_line
from rfann_cli.sources.designs import Design
from rfann_cli.sources.function import host
from rfann_cli.utils.errors import RfannError, SettingError
from rfann_cli.utils.units import to_si


@dataclass(frozen=True)
class FunctionRunner(Runner):
    module_path: Path | None
    """None for a callable."""
    function_name: str
    units: Mapping[str, str]
    """The unit in which each output is returned."""

    def run_attempt(self, design: Design, work_directory: Path, supervisor: Supervisor) -> Path:
        inputs = {**design.rows.columns, **design.parameters}
        for name in design.rows.options:
            texts = design.rows.get_text(name).astype(str)
            inputs[name] = texts if name in design.rows.swept else texts[0]
        host.save_arrays(work_directory / host.INPUTS_NAME, inputs)
        log_path = work_directory / LOG_NAME
        log_path.touch()
        status = self._call_function(work_directory, log_path, supervisor)
        if status == host.Status.LOAD_ERROR:
            raise SettingError("generate.function", self._describe_load_error(log_path))
        if status == host.Status.CALL_ERROR:
            raise SimulationError("raised an exception")
        if status != host.Status.SUCCESS:
            raise SimulationError(status)
        return work_directory / host.RESULT_NAME

    def read_result(self, path: Path) -> Table:
        outputs, si_units = host.load_arrays(path), {}
        for name in outputs.keys() & self.units.keys():
            factor, si_units[name] = to_si(self.units[name])
            outputs[name] = outputs[name] * factor
        table = Table({}).assign(_convert_to_columns(outputs), si_units)
        if not any(np.isfinite(table[name]).any() for name in table.columns if name != FREQUENCY):
            raise RfannError("returned no finite value")
        return replace(table, swept=(FREQUENCY,) if FREQUENCY in table else ())

    @abstractmethod
    def _call_function(self, work_directory: Path, log_path: Path, supervisor: Supervisor) -> str:
        """Return the `Status` for `work_directory` or, if a process died, how it exited."""

    def _describe_load_error(self, log_path: Path) -> str:
        """Return the logged exception, with the last line of the module in its traceback."""
        name = self.function_name
        if not self.module_path:
            return append_last_log_line(f"{name} cannot be called with these inputs", log_path)
        message = f"{self.module_path.name}:{name} cannot be called with these inputs"
        message = append_last_log_line(message, log_path)
        pattern = rf'"{re.escape(str(self.module_path))}", line (\d+)'
        line_numbers = re.findall(pattern, log_path.read_text("utf-8", "replace"))
        return f"{message} (line {line_numbers[-1]})" if line_numbers else message


@dataclass(frozen=True)
class HostRunner(FunctionRunner):
    """Calls the function in a host process."""

    description: Mapping[str, Any]
    """Tells the host how to load the function."""

    def _call_function(self, work_directory: Path, log_path: Path, supervisor: Supervisor) -> str:
        # -u: unbuffered output; -B: no bytecode files; -P: host.py's directory is not importable.
        command = [sys.executable, "-uBP", host.__file__]
        request = [self.description, str(work_directory.absolute()), str(log_path.absolute())]
        with (
            supervisor.acquire_process(
                command,
                reuse=True,
                env=self.get_environment() | {"PYTHONIOENCODING": "utf-8"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            ) as tree,
            tree.enforce_timeout(self.options.timeout),
        ):
            process = tree.root
            assert process.stdin
            assert process.stdout
            with suppress(OSError):  # a broken pipe, which is EINVAL on Windows
                process.stdin.write(json.dumps(request) + "\n")
                process.stdin.flush()
            return str(process.stdout.readline().strip() or format_exit_code(process.wait()))


@dataclass(frozen=True)
class InProcessRunner(FunctionRunner):
    """Calls the function directly, so that it may use a solver's open session or a debugger."""

    function: Callable[..., Any]
    needs_calling_thread = True

    def _call_function(self, work_directory: Path, log_path: Path, supervisor: Supervisor) -> str:
        with log_path.open("a", encoding="utf-8", errors="backslashreplace") as log_file:
            return host.call_function(self.function, work_directory, log_file)


def _convert_to_columns(outputs: Mapping[str, Array]) -> dict[str, Array]:
    """Return `outputs` as 1-D arrays of one length. S, Y or Z of (rows, ports, ports) is split."""
    columns: dict[str, Array] = {}
    for name, values in outputs.items():
        if name in ("S", "Y", "Z") and values.ndim >= 2 and values.shape[-1] == values.shape[-2]:
            columns |= from_matrices(values.reshape(-1, *values.shape[-2:]).astype(complex), name)
        else:
            columns[name] = np.atleast_1d(values)
    shapes = {values.shape for values in columns.values()} - {(1,)}
    if len(shapes) > 1 or any(len(shape) > 1 for shape in shapes):
        listing = ", ".join(f"{name} {values.shape}" for name, values in outputs.items())
        raise RfannError(
            f"outputs must be numbers, or arrays with one value per row, not: {listing}"
        )
    return dict(zip(columns, np.broadcast_arrays(*columns.values()), strict=True))
