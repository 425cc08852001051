"""Finding the programs and files that a command, template or script refers to.

A reference is named as it is written, with `{config_dir}` and `$VARIABLE` unexpanded, so that its
name is the same on every machine. A name without `/` is a program on PATH.
"""

import os
import posixpath
import re
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from rfann_cli.sources.syntax.shell import (
    find_script_index,
    get_program_name,
    is_shell,
    is_shell_script,
    split_commands,
)
from rfann_cli.sources.syntax.windows import (
    IS_WINDOWS,
    find_cmd_script_index,
    is_batch_file,
    translate_batch,
)

# General-purpose programs do not define the results, and a system update replaces them often.
_INTERPRETERS = re.compile(
    r"\{python\}|(python|pypy|perl|ruby|tclsh|lua)[\d.]*|node|java|julia|matlab|octave(-cli)?|Rscript"
    + ("|py|powershell|pwsh|rscript" if IS_WINDOWS else "")
)
_LAUNCHERS = re.compile(
    r"[!{]|if|then|elif|else|while|until|do|exec|command|time|env|nice|ionice|nohup|timeout|stdbuf"
    r"|taskset|numactl|setsid|flock|xargs|xvfb-run|mpirun|mpiexec|srun|wine(64)?|uv|conda|mamba"
    r"|micromamba|pixi|docker|podman|apptainer|singularity|ssh"
    + ("|cmd|start|wsl" if IS_WINDOWS else "")
)
_UTILITIES = re.compile(
    r"\[|[gmn]?awk|basename|bc|cat|chmod|cmp|cp|curl|cut|date|dd|diff|dirname|echo|expr|false|find"
    r"|getopt|git|[ef]?grep|g(un)?zip|head|hostname|id|join|jq|kill|ln|ls|make|mkdir|mktemp|mv|nproc"
    r"|paste|printenv|printf|ps|pwd|readlink|realpath|rm|rmdir|rsync|scp|sed|seq|sleep|sort|stat"
    r"|sync|tail|tar|tee|test|touch|tr|true|uname|uniq|(un)?zip|wc|which"
)
_UNQUOTED = r"""(?:\{[^\s{}]+\}|[^\s"'`;,|&<>()\[\]{}=\\])+"""
_DRIVE = "|[A-Za-z]:" if IS_WINDOWS else ""
_ROOT = r"(?:\{config_dir\}|(?<![\w./}*<)\]:])(?:~|\$\w+|\$\{\w+\}" + _DRIVE + ")?)/"
_PATH = re.compile(rf"""(?<=["'])({_ROOT}[^"'\n]+)(?=["'])|({_ROOT}{_UNQUOTED})""")
_ARGUMENT = rf"""(?:"([^"\n]+)"|'([^'\n]+)'|({_UNQUOTED}))"""
_INCLUDE = re.compile(
    r"^[ \t]*[.#`\\@!]?(?:(?:ahdl_)?include|incl?|lib|hdl|(?:pre_)?osdi|source|load|merge|input)"
    rf"[ \t:=(]+{_ARGUMENT}",
    re.IGNORECASE | re.MULTILINE,
)
_FILE_PARAMETER = re.compile(rf"(?:file|href)[ \t]*=[ \t]*{_ARGUMENT}", re.IGNORECASE)
_COMMENT_LINE = re.compile(r"^[ \t]*(?:[*!%;]|//|#(?!include)).*", re.MULTILINE)
_SUBPROCESS = re.compile(r"""\b(?:subprocess\.\w+|os\.system)\(\s*[\[(]?\s*f?["']([^"'\n]+)""")
_SCRIPT_DIRECTORY = re.compile(r"""\$\(dirname "?\$\{?(0|BASH_SOURCE)[^()]*\)|\$\{0%/\*\}""")
_VARIABLE = re.compile(r"\$\{?(\w+)\}?")
_ASSIGNMENT = re.compile(r"(\w+)=([^$].*|\$\{?\w.*)")
_CONDITIONAL_PATH = re.compile(r"\$\{PATH:\+(:?)\$(?:PATH|\{PATH\})(:?)\}")
_OUTPUT_OPTION = re.compile(r"-o|--?out(put)?([-_]?dir(ectory)?)?")
_DEFAULT_SEARCH_PATH = "$PATH"


class Usage(IntEnum):
    """How the simulations use a file, from the least to the most specific."""

    WRITE = 0
    READ_OR_WRITE = 1
    COPY = 2
    READ = 3
    SHELL_SCRIPT = 4


class Reference(NamedTuple):
    name: str
    usage: Usage
    search_path: str = _DEFAULT_SEARCH_PATH
    """The value of PATH where the reference occurs, which a script that it names inherits."""

    @property
    def qualified_name(self) -> str:
        """The name, with the PATH of a program that is looked up in an assigned one."""
        if "/" in self.name or self.search_path == _DEFAULT_SEARCH_PATH:
            return self.name
        return f"PATH={self.search_path} {self.name}"


def use_slashes(text: str) -> str:
    """Return `text` with the separator of references in its paths, if this system has another."""
    return text.replace(os.sep, "/")


def expand_path(name: str, roots: Mapping[str, Path]) -> Path | None:
    """Return the absolute path of `name`, or None if it is relative to the working directory."""
    root, _, remainder = name.partition("/")
    if root in roots:
        return roots[root] / remainder.lstrip("/")
    path = Path(os.path.expanduser(os.path.expandvars(name)))  # noqa: PTH111
    return path if path.is_absolute() else None


def find_program(name: str, search_path: str, roots: Mapping[str, Path]) -> Path | None:
    """Return the program `name` in the unexpanded `search_path`, if this machine has it."""
    directories = (
        get_search_path() if entry == _DEFAULT_SEARCH_PATH else expand_path(entry, roots)
        for entry in search_path.split(":")
    )
    expanded_search_path = os.pathsep.join(map(str, filter(None, directories)))
    program = shutil.which(os.path.expandvars(name), path=expanded_search_path)
    return Path(program).absolute() if program else None


def get_search_path() -> str:
    """Return the PATH of the simulations."""
    # With rfann's own environment last, `python` is found even where only python3 is.
    return os.pathsep.join([*os.get_exec_path(), str(Path(sys.executable).parent)])


def is_general_purpose(program: str) -> bool:
    """Return whether `program` is a shell, interpreter, launcher or utility."""
    name = get_program_name(program)
    patterns = (_INTERPRETERS, _LAUNCHERS, _UTILITIES)
    return is_shell(name) or any(pattern.fullmatch(name) for pattern in patterns)


@dataclass
class ReferenceScanner:
    """Finds the references in one command or file."""

    directory: str
    """The name of the directory that holds the file."""
    is_top_level: bool
    """True for the command and templates, where any path is a reference, not only an include."""
    roots: Mapping[str, Path]
    """The directory that each leading placeholder of a name stands for."""
    search_path: str = _DEFAULT_SEARCH_PATH
    """The present value of PATH, unexpanded."""
    working_directory: str | None = None
    """The target of the script's last `cd`; None for the simulation's working directory."""
    variables: dict[str, str] = field(default_factory=dict)
    """The shell variables that the script has assigned so far."""
    used_search_paths: set[str] = field(default_factory=set)
    """The value of PATH in each command so far."""
    sourcing_paths: tuple[Path, ...] = ()
    """The files whose `source` commands are being followed, to detect a cycle."""

    def scan_file(self, name: str, text: str, usage: Usage) -> Iterator[Reference]:
        """Yield the references in `text`, the content of the file `name`."""
        code = _COMMENT_LINE.sub("", use_slashes(text))
        if is_batch_file(name):
            yield from self._scan_script(translate_batch(use_slashes(text)))
        elif usage == Usage.SHELL_SCRIPT or is_shell_script(name, text):
            yield from self._scan_script(text)
        elif self.is_top_level:
            yield from _find_paths(code)
        if name.endswith(".py"):
            for command in _SUBPROCESS.findall(code):
                yield from self._scan_script(command)
            return
        for pattern, pattern_usage in (
            (_INCLUDE, Usage.READ),
            (_FILE_PARAMETER, Usage.READ_OR_WRITE),
        ):
            for groups in pattern.findall(code):
                yield from _qualify_path(self.directory, "".join(groups), pattern_usage)

    def scan_command(self, words: Sequence[str]) -> Iterator[Reference]:
        """Yield the references in a simple command, given as its program and arguments."""
        script_index = find_script_index(words)
        outer_search_path, other_words = self.search_path, []
        for index, word in enumerate(words):
            if index == script_index:
                yield from replace(self)._scan_script(word)
            elif index == find_cmd_script_index(words):
                yield from replace(self)._scan_script(translate_batch(word))
            elif word.startswith("PATH=") and not IS_WINDOWS:
                self._assign_search_path(word.removeprefix("PATH="))
            else:
                other_words.append(word)
        self.used_search_paths.add(self.search_path)
        references = list(self._scan_invocation(other_words))
        if self.is_top_level:
            references += self._scan_arguments(other_words)
        yield from (reference._replace(search_path=self.search_path) for reference in references)
        match _select_operands(other_words):
            case ["." | "source", name, *_]:
                self._import_assignments(name)
            case [] | ["export" | "declare" | "typeset" | "local" | "readonly", *_]:
                pass
            case _:
                # An assignment before a program applies to that program alone.
                self.search_path = outer_search_path

    def _assign_search_path(self, value: str) -> None:
        entries = (
            reference.name
            for entry in filter(None, value.split(":"))
            for reference in _qualify_path(self.working_directory, entry, Usage.READ)
        )
        # Without duplicates, a script that extends PATH and runs itself reaches a fixed point.
        self.search_path = ":".join(dict.fromkeys(entries))

    def _import_assignments(self, name: str) -> None:
        """Apply the assignments of the sourced file `name`, including those to PATH."""
        for reference in _qualify_path(self.working_directory, name, Usage.SHELL_SCRIPT):
            path = expand_path(reference.name, self.roots)
            if not (path and path.is_file() and os.access(path, os.R_OK)):
                continue
            if path.resolve() not in self.sourcing_paths:
                scanner = replace(
                    self,
                    directory=posixpath.dirname(reference.name),
                    sourcing_paths=(*self.sourcing_paths, path.resolve()),
                )
                # The file's references are found when it is scanned as a dependency.
                list(scanner._scan_script(path.read_text("utf-8", "surrogateescape")))
                self.search_path = scanner.search_path

    def _scan_arguments(self, words: Sequence[str]) -> Iterator[Reference]:
        """Yield the paths in the simple command `words`."""
        for index, word in enumerate(words):
            usage = _infer_usage(words, index)
            yield from _find_paths(word, usage)
            argument = word.rpartition("=")[2]
            if re.search(r"/|\.[A-Za-z]\w*$", argument):
                yield from _qualify_path(self.working_directory, argument, usage)

    def _scan_script(self, script: str) -> Iterator[Reference]:
        script = _CONDITIONAL_PATH.sub(r"\1${PATH}\2", _SCRIPT_DIRECTORY.sub("$0", script))
        for unexpanded_words in split_commands(script):
            words = [_VARIABLE.sub(self._expand_variable, word) for word in unexpanded_words]
            for word in words:
                if assignment := _ASSIGNMENT.fullmatch(word):
                    self.variables[assignment[1]] = assignment[2]
            if words[0] == "cd":
                target = next(
                    _qualify_path(self.working_directory, words[-1], Usage.READ_OR_WRITE), None
                )
                self.working_directory = target.name if target else None
            else:
                yield from self.scan_command(words)

    def _expand_variable(self, match: re.Match[str]) -> str:
        """Return the value; an unknown variable that starts a path is the script's directory."""
        if match[1] == "PATH":
            return self.search_path
        if match[1] in self.variables:
            return self.variables[match[1]]
        prefix, suffix = match.string[: match.start()], match.string[match.end() :]
        starts_path = re.fullmatch(r"(PATH=(.*:)?)?", prefix) and suffix.startswith("/")
        is_directory = match[1] == "0" or (starts_path and match[1] not in os.environ)
        return self.directory if is_directory else match[0]

    def _scan_invocation(self, words: Sequence[str]) -> Iterator[Reference]:
        """Yield the program in `words`, and the script or program that it runs in turn."""
        if not (operands := _select_operands(words)):
            return
        program, *arguments = operands
        name = get_program_name(program)
        if "/" in program:
            yield from _qualify_path(self.working_directory, program, Usage.READ)
        elif not is_general_purpose(program):
            yield Reference(program, Usage.READ)
        if is_shell(name) or program in (".", "source") or _INTERPRETERS.fullmatch(name):
            usage = Usage.READ if _INTERPRETERS.fullmatch(name) else Usage.SHELL_SCRIPT
            if arguments:
                yield from _qualify_path(self.working_directory, arguments[0], usage)
        elif _LAUNCHERS.fullmatch(name):
            # A word that is not a program here is an option's value, or a program elsewhere.
            for index, word in enumerate(arguments):
                yield from self._scan_invocation(arguments[index:])
                if is_general_purpose(word) or find_program(word, self.search_path, self.roots):
                    break


def _select_operands(words: Sequence[str]) -> list[str]:
    """Return `words` without options, assignments, and the keywords that start a block."""
    return [word for word in words if not re.match(r"-|\w+=|(then|else|do|\{)$", word)]


def _infer_usage(words: Sequence[str], index: int) -> Usage:
    """Return how the simple command `words` uses the path in `words[index]`."""
    program = get_program_name(next(iter(_select_operands(words)), ""))
    option = words[index].partition("=")[0] if "=" in words[index] else words[max(index - 1, 0)]
    if program in ("cp", "rsync", "mv"):
        is_target = option == "-t" if "-t" in words else index == len(words) - 1
        return Usage.WRITE if is_target else Usage.COPY
    is_output = program in ("mkdir", "rm") or _OUTPUT_OPTION.fullmatch(option)
    return Usage.WRITE if is_output else Usage.READ_OR_WRITE


def _find_paths(text: str, usage: Usage = Usage.READ_OR_WRITE) -> Iterator[Reference]:
    return (Reference("".join(groups), usage) for groups in _PATH.findall(text))


def _qualify_path(directory: str | None, path: str, usage: Usage) -> Iterator[Reference]:
    """Yield the reference to `path`, unless it is relative to the working directory."""
    if re.match(r"(~|\$\{?\w+\}?|\{config_dir\}|\{root\d+\}" + _DRIVE + ")?(/|$)", path):
        yield Reference(path, usage)
    elif directory is not None:
        yield Reference(f"{directory}/{path}", usage)
