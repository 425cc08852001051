"""The `command` source: any program, run once per design in its own working directory."""

import itertools
import os
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from rfann_cli.io.read_options import ReadOptions
from rfann_cli.sources.cache import LegacyCache, get_results_directory
from rfann_cli.sources.cache.imports import include_imported_modules
from rfann_cli.sources.cache.keys import compute_digest
from rfann_cli.sources.cache.references import Reference, ReferenceScanner, Usage, use_slashes
from rfann_cli.sources.campaign.runner import LOG_NAME, Runner
from rfann_cli.sources.command.runner import CommandRunner, Template
from rfann_cli.sources.designs import Design
from rfann_cli.sources.simulator import Simulator, require_files
from rfann_cli.sources.syntax.placeholders import find_placeholder_names, substitute_placeholders
from rfann_cli.sources.syntax.windows import IS_WINDOWS, split_command_line
from rfann_cli.utils.errors import SettingError, format_suggestion
from rfann_cli.utils.progress import log
from rfann_cli.utils.settings import ConfigPath, KeyedError, OneOrMore

_SHELL_OPERATORS = {"|", "||", "&&", ">", ">>", "<", "2>", "2>&1"}
_CONFIG_DIR_PATH = re.compile(r"\{config_dir\}/([^\s\"'{}]+)")
_ABSOLUTE_SCRIPT_PATH = re.compile(r"/.*\.(py|sh|m|jl|tcl|pl)")
_MAX_LEGACY_OUTPUT_COUNT = 2
_LEGACY_NO_OUTPUT_MARKER = "wrote-no-named-file"


def _split_command(command: Any) -> list[str]:
    if isinstance(command, str):
        split = split_command_line if IS_WINDOWS else shlex.split
        return split(command.replace("\N{NO-BREAK SPACE}", " "))
    if not isinstance(command, list | tuple):
        raise ValueError("expected a command line, or a list of the program and its arguments")
    if any(isinstance(argument, dict) for argument in command):
        raise ValueError('in a list, put each placeholder in quotes: "{w}"')
    return [str(argument) for argument in command]


class Command(Simulator, ReadOptions):
    """Data from an external simulator."""

    command: Annotated[
        tuple[str, ...],
        BeforeValidator(_split_command, json_schema_input_type=str | list[str]),
        Field(min_length=1),
    ]
    """The program and its arguments, with placeholders such as `{w}` or `{w:mm}`. No shell."""
    result: Annotated[str, Field(min_length=1)]
    """The file that the program writes in its working directory, in any supported data format."""
    templates: Annotated[tuple[ConfigPath, ...], OneOrMore] = ()
    """Files copied into each working directory, with their placeholders substituted."""
    exit_codes: Annotated[tuple[int, ...], OneOrMore] = ()
    """The exit statuses that mean success: by default 0, and for ngspice 1 as well."""
    config_dir: ConfigPath = Field(Path(), validate_default=True)
    """The value of `{config_dir}`; by default the directory of the config file."""

    @model_validator(mode="after")
    def _validate_settings(self) -> Self:
        if operators := _SHELL_OPERATORS.intersection(self.command):
            remedy = "cmd /c '...'" if IS_WINDOWS else "sh -c '...'"
            raise KeyedError("command", f"no shell interprets '{min(operators)}'; write {remedy}")
        if Path(self.result).anchor or ".." in Path(self.result).parts:
            raise KeyedError(
                "result", f"'{self.result}' must be inside the working directory, as in out.s2p"
            )
        names = [LOG_NAME, self.result, *(path.name for path in self.templates)]
        if len(set(names)) < len(names):
            raise KeyedError(
                "templates",
                f"the log, result and templates need distinct names, not {', '.join(names)}",
            )
        return self

    @property
    def _variables(self) -> dict[str, str]:
        """The values of the placeholders that are not inputs."""
        # Windows accepts slashes too, and a backslash would be an escape in many templates.
        paths = {"config_dir": self.config_dir.resolve(), "python": Path(sys.executable)}
        return {name: path.as_posix() for name, path in paths.items()}

    def create_runner(self, design: Design, cache_directory: Path) -> Runner:
        templates = self._read_templates()
        self._validate_placeholders(design, templates)
        texts = [*self.command, *(template.text for template in templates)]
        used_names = {name for text in texts for name in find_placeholder_names(text)}
        for name in sorted(design.parameters.keys() - used_names):
            log.warning(
                "inputs.%s is not passed to the simulator: no command or template has {%s}",
                name,
                name,
            )
        return CommandRunner(
            cache_directory,
            result_suffix=Path(self.result).suffix,
            uses_sweep=not used_names.isdisjoint(design.rows.swept),
            options=self._get_run_options(),
            command=self.command,
            templates=templates,
            variables=self._variables,
            success_codes=self.exit_codes,
            result_name=self.result,
            read_options=self,
        )

    def list_files(self) -> list[Path]:
        return [*self.templates, *super().list_files(), *self._list_named_files()]

    def compute_setup_digest(self) -> str:
        templates = require_files("templates", self.templates)
        return compute_digest([*self.command, self.result, *templates, *super().list_files()])

    def find_references(self) -> tuple[list[Reference], dict[str, Path]]:
        references, roots = super().find_references()
        roots["{config_dir}"] = self.config_dir.resolve()
        command_scanner = ReferenceScanner("{config_dir}", is_top_level=True, roots=roots)
        references += command_scanner.scan_command(list(map(use_slashes, self.command)))
        for template in self._read_templates():
            root = f"{{root{len(roots)}}}"
            roots[root] = template.path.parent
            usage = Usage.SHELL_SCRIPT if template.is_shell_script else Usage.READ
            # Any program of the command may run the template.
            for search_path in command_scanner.used_search_paths:
                scanner = ReferenceScanner(
                    root, is_top_level=True, roots=roots, search_path=search_path
                )
                references += scanner.scan_file(template.path.name, template.text, usage)
        return references, roots

    def find_legacy_cache(self, cache_root: Path) -> LegacyCache | None:
        """Return the cache of release 0.3.0, whose name omits the named files that were outputs.

        Which files those were is not recorded, so each small subset is tried.
        """
        setup = self.compute_setup_digest()
        digests = {
            path: compute_digest([path.name, path])
            for path in self._list_named_files()
            if path.stat().st_size
        }
        for output_count in range(_MAX_LEGACY_OUTPUT_COUNT + 1):
            for outputs in itertools.combinations(digests, output_count):
                input_digests = (digests[path] for path in digests if path not in outputs)
                directory = cache_root / compute_digest([setup, *input_digests])
                has_no_outputs = (directory / _LEGACY_NO_OUTPUT_MARKER).exists()
                if get_results_directory(directory).exists() and not (outputs and has_no_outputs):
                    return LegacyCache(directory, outputs)
        return None

    def _read_templates(self) -> list[Template]:
        paths = require_files("templates", self.templates)
        return [Template.read(path.absolute(), self.command) for path in paths]

    def _list_named_files(self) -> list[Path]:
        """Return the files that the command and templates name under `{config_dir}`, except logs.

        A script is also included if the command has its absolute path. The names of the caches of
        release 0.3.0 depend on exactly this list; `find_references` finds more.
        """
        names = [argument.partition("{config_dir}/")[2] for argument in self.command]
        names += filter(_ABSOLUTE_SCRIPT_PATH.fullmatch, self.command)
        for text in [*self.command, *(template.text for template in self._read_templates())]:
            names += _CONFIG_DIR_PATH.findall(text)
        paths = (self.config_dir / name for name in dict.fromkeys(names))
        return include_imported_modules(
            path
            for path in paths
            if path.suffix != ".log" and os.path.isfile(path)  # noqa: PTH113
        )

    def _validate_placeholders(self, design: Design, templates: Sequence[Template]) -> None:
        defined_names = [*design.rows.columns, *self._variables]
        for name in find_placeholder_names(" ".join(self.command)):
            if name not in defined_names:
                raise SettingError(
                    "generate.command",
                    f"{{{name}}} is not an input; {format_suggestion(name, defined_names)} "
                    f"(for literal braces, write {{{{{name}}}}})",
                )
        texts_by_key = {
            "generate.command": [*self.command, self.result],
            "generate.templates": [template.text for template in templates],
        }
        for key, texts in texts_by_key.items():
            try:
                for text in texts:
                    substitute_placeholders(text, design.rows, {})
            except ValueError as error:
                raise SettingError(key, str(error)) from None
