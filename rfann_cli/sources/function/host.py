"""The child process that calls the user's function, so that a crash or a hang fails one design.

Each line of standard input is a JSON list of the function's description, a working directory, which
holds the inputs, and a log file. The host writes the result to that directory, and replies with a
`Status`. It imports nothing from rfann, so that it starts quickly.
"""

import base64
import importlib.util
import inspect
import json
import os
import pickle
import sys
import traceback
from collections.abc import Callable, Mapping
from enum import StrEnum, auto
from pathlib import Path
from typing import Any, TextIO

import numpy as np

INPUTS_NAME, RESULT_NAME = "inputs.npz", "result.npz"


class Status(StrEnum):
    LOAD_ERROR = auto()
    """The function cannot be imported, or its signature does not accept the inputs."""
    CALL_ERROR = auto()
    SUCCESS = auto()


class IntegralFloat(float):
    """A float with an integer value, which `range` and indexing also accept."""

    def __index__(self) -> int:
        return int(self)


def save_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    # The names are stored as data, since they could collide with the keywords of np.savez.
    np.savez(path, *arrays.values(), names=list(arrays))


def load_arrays(path: Path) -> dict[str, Any]:
    with np.load(path) as archive:
        return {str(name): archive[f"arr_{index}"] for index, name in enumerate(archive["names"])}


def _import_function(module_path: Path, function_name: str) -> Callable[..., Any]:
    spec = importlib.util.spec_from_file_location(module_path.stem, module_path)
    assert spec
    assert spec.loader
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(spec.name, module)
    spec.loader.exec_module(module)
    return getattr(module, function_name)


def _convert_input(values: np.ndarray) -> np.ndarray | float | str:
    """Return a swept input as its array, and any other as a float or a string."""
    if values.ndim:
        return values
    if values.dtype.kind == "U":
        return str(values)
    value = float(values)
    return IntegralFloat(value) if value.is_integer() else value


def _convert_outputs(return_value: Any, row_count: int) -> dict[str, Any]:
    """Return the outputs as numeric arrays. If all are scalars, each fills `row_count` rows."""
    if not (isinstance(return_value, Mapping) and return_value):
        raise TypeError(f"return a dict such as {{'gain': 1.5}}, not {return_value!r:.60}")
    outputs = {str(name): np.asarray(values) for name, values in return_value.items()}
    for name, values in outputs.items():
        if values.dtype.kind not in "biufc":
            raise TypeError(f"the output {name} is not numeric: its dtype is {values.dtype}")
    if all(values.ndim == 0 for values in outputs.values()):
        return {name: np.full(row_count, value) for name, value in outputs.items()}
    return outputs


def call_function(function: Callable[..., Any], work_directory: Path, log_file: TextIO) -> Status:
    """Call `function` on the inputs in `work_directory`, and write its result or its traceback."""
    status = Status.LOAD_ERROR
    try:
        arrays = load_arrays(work_directory / INPUTS_NAME)
        inputs = {name: _convert_input(values) for name, values in arrays.items()}
        inspect.signature(function).bind(**inputs)
        status = Status.CALL_ERROR
        row_count = max(map(np.size, inputs.values()))
        outputs = _convert_outputs(function(**inputs), row_count)
        save_arrays(work_directory / RESULT_NAME, outputs)
    except Exception, SystemExit:
        traceback.print_exc(file=log_file)
        return status
    return Status.SUCCESS


def _load_function(description: Mapping[str, Any]) -> Callable[..., Any]:
    sys.path[:0] = description["import_paths"]
    if "pickle" in description:  # a callable of the parent process, which wrote this request
        return pickle.loads(base64.b64decode(description["pickle"]))
    module_path = Path(description["module_path"])
    os.chdir(module_path.parent)
    return _import_function(module_path, description["name"])


def _serve_requests() -> None:
    # The pipes get new descriptors, so that the function's standard streams cannot corrupt them.
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    function = None
    for request in requests:
        description, work_directory, log_path = json.loads(request)
        with Path(log_path).open("ab") as log_file:
            os.dup2(log_file.fileno(), 1)
            os.dup2(log_file.fileno(), 2)
        try:
            if function is None:
                function = _load_function(description)
        except Exception, SystemExit:
            traceback.print_exc()
            status = Status.LOAD_ERROR
        else:
            os.chdir(work_directory)
            status = call_function(function, Path(work_directory), sys.stderr)
        replies.write(f"{status}\n")
        replies.flush()


if __name__ == "__main__":
    _serve_requests()
