"""One attempt of a command: writing its templates, running its process and finding its result."""

import glob
import itertools
import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from stat import S_IWUSR
from typing import Self

from rfann_cli.data.table import Table
from rfann_cli.io.dispatch import read_file
from rfann_cli.io.read_options import ReadOptions
from rfann_cli.sources.cache.references import get_search_path
from rfann_cli.sources.campaign.processes import SimulationError, Supervisor, format_exit_code
from rfann_cli.sources.campaign.runner import LOG_NAME, Runner
from rfann_cli.sources.designs import Design
from rfann_cli.sources.syntax.placeholders import expand_argument, substitute_placeholders
from rfann_cli.sources.syntax.shell import (
    find_script_index,
    get_program_name,
    is_shell,
    is_shell_script,
    quote_in_context,
)
from rfann_cli.sources.syntax.windows import (
    IS_WINDOWS,
    find_cmd_script_index,
    format_command_line,
    is_batch_file,
    is_parsed_by_cmd,
    quote_for_cmd,
)
from rfann_cli.utils.errors import RfannError, SettingError

_DEBIAN_PACKAGES = {"ngspice": "ngspice", "nec2c": "nec2c", "openEMS": "openems"}
_MAX_LISTED_FILES = 3


@dataclass(frozen=True)
class Template:
    """A file that is copied into each working directory, with its placeholders substituted."""

    path: Path
    text: str
    is_shell_script: bool

    @classmethod
    def read(cls, path: Path, command: Sequence[str]) -> Self:
        """Read `path`. Its name, its shebang or its use in `command` can mark a shell script."""
        text = path.read_bytes().decode(*_get_codec(path))
        is_shell_argument = any(
            is_shell(program) and Path(argument).name == path.name
            for program, argument in itertools.pairwise(command)
        )
        return cls(path, text, is_shell_script(path.name, text) or is_shell_argument)

    def write(self, directory: Path, design: Design, variables: Mapping[str, str]) -> None:
        quote = quote_in_context if self.is_shell_script else None
        if is_batch_file(self.path.name):
            quote, variables = quote_for_cmd, _use_backslashes(variables)
        text = substitute_placeholders(self.text, design.rows, variables, quote=quote)
        target_path = directory / self.path.name
        target_path.write_bytes(text.encode(*_get_codec(self.path)))
        target_path.chmod(self.path.stat().st_mode | S_IWUSR)


def _get_codec(path: Path) -> tuple[str, str]:
    """Return the codec for substituted text. It preserves other bytes, whatever their encoding."""
    return "oem" if is_batch_file(path.name) else "utf-8", "surrogateescape"


def _use_backslashes(variables: Mapping[str, str]) -> dict[str, str]:
    """For cmd.exe, whose own commands take a slash as the start of an option."""
    return {name: value.replace("/", "\\") for name, value in variables.items()}


@dataclass(frozen=True)
class CommandRunner(Runner):
    command: Sequence[str]
    templates: Sequence[Template]
    variables: Mapping[str, str]
    """The values of the placeholders that are not inputs."""
    success_codes: Sequence[int]
    """Empty for the program's default exit codes."""
    result_name: str
    read_options: ReadOptions

    def run_attempt(self, design: Design, work_directory: Path, supervisor: Supervisor) -> Path:
        try:
            for template in self.templates:
                template.write(work_directory, design, self.variables)
            arguments = self._expand_command(design)
            exit_code = self._run_process(arguments, work_directory, supervisor)
        except ValueError as error:
            raise SettingError("generate.command", str(error)) from None

        # ngspice exits with 1 after a successful simulation, unless the netlist has `quit`.
        is_ngspice = get_program_name(arguments[0]) in ("ngspice", "ngspice_con")
        default_codes = (0, 1) if is_ngspice else (0,)
        if exit_code not in (self.success_codes or default_codes):
            hint = self._format_path_hint(arguments, work_directory)
            raise SimulationError(format_exit_code(exit_code) + hint)
        result_name = substitute_placeholders(self.result_name, design.rows, self.variables)
        result_path = work_directory / result_name
        if not result_path.is_file():
            raise SimulationError(self._describe_missing_result(result_path, work_directory))
        return result_path

    def read_result(self, path: Path) -> Table:
        return read_file(path, self.read_options)

    def _expand_command(self, design: Design) -> list[str]:
        quotes = {
            find_script_index(self.command): quote_in_context,
            find_cmd_script_index(self.command): quote_for_cmd,
        }
        is_for_cmd = is_parsed_by_cmd(self.command)
        variables = _use_backslashes(self.variables) if is_for_cmd else self.variables
        return [
            word
            for index, argument in enumerate(self.command)
            for word in expand_argument(argument, design.rows, variables, quotes.get(index))
        ]

    def _run_process(
        self, arguments: Sequence[str], work_directory: Path, supervisor: Supervisor
    ) -> int:
        """Run `arguments` with the output redirected to the log, and return the exit code."""
        with (work_directory / LOG_NAME).open("wb") as log_file:
            try:
                with (
                    supervisor.acquire_process(
                        _to_windows_command(arguments, work_directory) if IS_WINDOWS else arguments,
                        cwd=work_directory,
                        env=self.get_environment() | {"PATH": get_search_path()},
                        stdin=subprocess.DEVNULL,
                        stdout=log_file,
                        stderr=log_file,
                    ) as tree,
                    tree.enforce_timeout(self.options.timeout),
                ):
                    return tree.root.wait()
            except OSError as error:
                message = self._describe_start_error(arguments[0], work_directory, error)
                raise RfannError(message) from None

    def _format_path_hint(self, arguments: Sequence[str], work_directory: Path) -> str:
        """Return a remedy if an argument names a file that exists only in `{config_dir}`."""
        is_file = os.path.isfile  # unlike Path.is_file, it accepts names of any length
        config_directory = Path(self.variables["config_dir"])
        for argument in arguments:
            if is_file(config_directory / argument) and not is_file(work_directory / argument):
                return (
                    " (each simulation has its own working directory, so write "
                    f"{{config_dir}}/{Path(argument)})"
                )
        return ""

    def _describe_missing_result(self, result_path: Path, work_directory: Path) -> str:
        own_names = {LOG_NAME, *(template.path.name for template in self.templates)}
        written_names = sorted({path.name for path in work_directory.iterdir()} - own_names)
        message = f"wrote no {result_path.name}"
        if written_names:
            message += f" (but {', '.join(written_names[:_MAX_LISTED_FILES])})"
        return message

    def _describe_start_error(self, program: str, work_directory: Path, error: OSError) -> str:
        if not isinstance(error, FileNotFoundError):
            return f"{program} cannot be started: {error.strerror}"
        if hint := self._format_path_hint([program], work_directory):
            return f"the program {program} was not found{hint}"
        if any(Path(program).parent.glob(f"{glob.escape(Path(program).name)} *")):
            remedy = "if its path has spaces, put it in quotes"
        elif not IS_WINDOWS and (package := _DEBIAN_PACKAGES.get(program)):
            remedy = f"install it (Debian, Ubuntu: sudo apt-get install {package})"
        else:
            remedy = "install it, put it on PATH, or give its full path in generate.command"
        return f"the program {program} was not found; {remedy}"


def _to_windows_command(arguments: Sequence[str], work_directory: Path) -> str:
    """Return the command line, with the program that a prompt in `work_directory` would find.

    CreateProcess would search rfann's own working directory, and only for an .exe file.
    """
    program, *others = arguments
    directories = [] if Path(program).name != program else get_search_path().split(os.pathsep)
    for directory in [work_directory, *(Path(name) for name in directories if name)]:
        if path := shutil.which(Path(directory, program).absolute()):
            return format_command_line([path, *others])
    raise FileNotFoundError(program)
