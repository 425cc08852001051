"""The run directories of one project, which share their cached simulations.

A project is the directory of a config. Equal commands of two projects may open different files, so
projects never share results.
"""

import json
import os
from contextlib import suppress
from pathlib import Path

from rfann_cli.utils.files import to_relative_path

CONFIG_PATH_FILE = ".config"
"""The file in a run directory that holds the relative path of its config."""
_INDEX = ".rfann-runs"
"""The file in a project that lists its run directories outside any `runs` directory."""


def read_config_path(run_directory: Path) -> Path | None:
    """Return the path of the config that `run_directory` belongs to."""
    with suppress(OSError, ValueError):
        relative_path: str = json.loads((run_directory / CONFIG_PATH_FILE).read_bytes())
        return (run_directory / relative_path).resolve()
    return None


def list_related_run_directories(run_directory: Path) -> list[Path]:
    """Return the other run directories of the project that `run_directory` belongs to."""
    if not (config_path := read_config_path(run_directory)):
        return []
    project_directory = config_path.parent
    siblings = _list_run_directories(run_directory.resolve().parent)
    return [
        directory
        for directory in dict.fromkeys([*_list_discoverable(project_directory), *siblings])
        if directory != run_directory.resolve()
        and (owner := read_config_path(directory))
        and owner.parent == project_directory
    ]


def register_run_directory(run_directory: Path) -> None:
    """Add `run_directory` to its project's index, unless it is discoverable already."""
    config_path, directory = read_config_path(run_directory), run_directory.resolve()
    if config_path and directory not in _list_discoverable(config_path.parent):
        # The config's directory may be read-only.
        with suppress(OSError), (config_path.parent / _INDEX).open("ab") as index:
            index.write(os.fsencode(to_relative_path(directory, config_path.parent)) + b"\n")


def _list_discoverable(project_directory: Path) -> list[Path]:
    """Return the run directories under `runs`, in the project or a parent, and in its index."""
    directories = [
        directory
        for parent in (project_directory, *project_directory.parents)
        for directory in _list_run_directories(parent / "runs")
    ]
    with suppress(OSError):
        lines = (project_directory / _INDEX).read_bytes().splitlines()
        directories += [(project_directory / os.fsdecode(line)).resolve() for line in lines]
    return directories


def _list_run_directories(parent: Path) -> list[Path]:
    return sorted(record.parent.resolve() for record in parent.glob(f"*/{CONFIG_PATH_FILE}"))
