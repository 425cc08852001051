"""Loading a YAML document with the line of each key, so that an error can name that line.

Plain values are read as in YAML 1.2: `2.4e9` is a number, `010` is ten, `on` and `1:20` are text.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from rfann_cli.utils.errors import SettingError, UsageError
from rfann_cli.utils.settings import KeyedError

MAX_BYTES = 1_000_000
MAX_DEPTH = 20
MAX_VALUE_COUNT = 200_000
MAX_REPORTED_ERRORS = 10
Key = tuple[str | int, ...]
Overrides = Mapping[str, Any] | Sequence[str]

_KEYWORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_INTEGER = re.compile(r"[-+]?\d{1,100}(_\d{3})*")
_INVALID_WHITESPACE = re.compile(rb"(?m)^[^#\n]*?(\t|\xc2\xa0)")
_ESCAPED_DRIVE_PATH = re.compile(r"\b[A-Za-z]:[\a-\r\x1b\x85\xa0\u2028\u2029]\w")
"""What YAML makes of a path such as "C:\\temp"."""
_BACKSLASH_REMEDY = "for a Windows path, put the whole value in single quotes"
_FLOAT = re.compile(r"[-+]?(\d+(_\d{3})*\.?\d*|\.\d+)([eE][-+]?\d+)?")


@dataclass
class Document:
    """The values of a config or spec, before they are validated against its schema."""

    name: str
    directory: Path = field(default_factory=Path.cwd)
    """The directory to which the paths in the document are relative."""
    values: Any = None
    locations: dict[Key, str] = field(default_factory=dict)
    """The file and line of each key, or "--set"."""
    added_keys: set[Key] = field(default_factory=set)
    """The keys that overrides added to the document."""
    character_count: int = 0
    """The total length of the scalars, with each alias expanded."""

    @classmethod
    def read(cls, source: Path | str | Mapping[str, Any]) -> Self:
        """Load a YAML file, or copy a mapping with the same structure."""
        if isinstance(source, Mapping):
            return cls("config", values=_to_plain_values(source))
        path = Path(source)
        document = cls(str(path), path.absolute().parent)
        try:
            with path.open("rb") as file:
                text = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise UsageError(f"{path}: {error.strerror}") from error
        if len(text) > MAX_BYTES:
            raise UsageError(f"{path} is over {MAX_BYTES:,} bytes, too large for a config")
        document.values = document._parse_yaml(text, (), lambda line: f"{path}, line {line}")
        if not isinstance(document.values, dict):
            raise UsageError(f"{path} holds no `key: value` lines; `rfann init` writes an example")
        return document

    def apply_overrides(self, overrides: Overrides) -> None:
        """Apply `section.key=value` texts, or a mapping from `section.key` to value."""
        for override in overrides:
            name, separator, text = override.partition("=")
            key = tuple(name.strip().split("."))
            self.locations = {
                other: location
                for other, location in self.locations.items()
                if other[: len(key)] != key
            }
            if isinstance(overrides, Mapping):
                value = overrides[override]
            elif separator:
                value = self._parse_yaml(os.fsencode(text), key, lambda _: "--set")
            else:
                raise UsageError(f"--set {override}: write KEY=VALUE, as in train.max_seconds=5")
            section = self.values
            for part in key[:-1]:
                if not isinstance(section.get(part), dict | None):
                    raise UsageError(
                        f"--set {name}: `{part}` is written without keys; set it whole"
                    )
                # A copy, since a YAML alias may share the section with another key.
                section[part] = dict(section.get(part) or {})
                section = section[part]
            if key[-1] not in section:
                self.added_keys.add(key)
            section[key[-1]] = value
            for length in range(len(key), 0, -1):
                self.locations.setdefault(key[:length], "--set")

    def validate[Schema: BaseModel](self, schema: type[Schema]) -> Schema:
        """Return the values as a `schema`, or raise UsageError with the line of each error."""
        try:
            context = {"config_directory": self.directory, "added_keys": self.added_keys}
            return schema.model_validate(self.values, context=context)
        except ValidationError as error:
            # One message for each key: a union would give one for each of its members.
            messages = dict(
                map(self._describe_error, reversed(_select_root_causes(error.errors())))
            )
            lines = [f"{location}: {problem}" for location, problem in reversed(messages.items())]
            raise UsageError("\n".join(lines[:MAX_REPORTED_ERRORS])) from error

    @contextmanager
    def locate_errors(self) -> Iterator[None]:
        """Add the file and line to any SettingError, which is raised when a setting is used."""
        try:
            yield
        except SettingError as error:
            location = self.locations.get(self._find_nearest_key(error.key.split(".")), self.name)
            raise UsageError(f"{location}: {error}") from error

    def _describe_error(self, error: ErrorDetails) -> tuple[str, str]:
        """Return the location and key of a pydantic error, and its message."""
        path, cause = list(error["loc"]), error.get("ctx", {}).get("error")
        key_suffix = [cause.key] if isinstance(cause, KeyedError) else []
        if error["type"] == "missing" and isinstance(path[-1], str):
            key_suffix, problem = [str(path.pop())], "this key is required"
        elif cause:
            problem = str(cause)
        elif error["type"] == "missing":
            problem = "too few values"
        else:
            problem = re.sub(r"(dictionary) or instance of \w+", r"\1", error["msg"])
            problem = problem.replace("Input should", "should").replace("valid tuple", "list")
            problem += "" if isinstance(error["input"], dict) else f" (got {error['input']!r:.60})"
        parent = self._find_nearest_key(path)
        location = self.locations.get(self._find_nearest_key([*parent, *key_suffix]), self.name)
        name = ".".join(map(str, [*parent, *key_suffix]))
        return f"{location}: {name}" if name else location, problem

    def _find_nearest_key(self, path: Iterable[str | int]) -> Key:
        """Return the document's key nearest to a pydantic path, which also contains union tags."""
        key: Key = ()
        value = self.values
        for part in path:
            parts = range(len(value)) if isinstance(value, list) else value
            if isinstance(parts, range | dict) and part in parts:
                key, value = (*key, part), value[part]
        return key

    def _parse_yaml(self, text: bytes, key: Key, locate_line: Callable[[int], str]) -> Any:
        """Return the value of the YAML `text` for `key`; `locate_line` formats a line number."""
        try:
            root = yaml.compose(text, yaml.BaseLoader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            problem = ": ".join(filter(None, [error.context, error.problem]))
            if "double-quoted scalar" in problem and "escape" in problem:
                problem += f"; {_BACKSLASH_REMEDY}"
            if match := _INVALID_WHITESPACE.search(text):
                line = text.count(b"\n", 0, match.start()) + 1
                problem = "this line has a tab or a no-break space; use plain spaces"
            raise UsageError(f"{locate_line(line)}: not valid YAML; {problem}") from error
        except yaml.YAMLError as error:
            raise UsageError(
                f"{self.name} is not text that YAML reads; save it as UTF-8"
            ) from error
        except RecursionError as error:
            raise UsageError(f"{self.name} nests more than {MAX_DEPTH} levels deep") from error
        return root and self._convert_node(root, key, locate_line)

    def _convert_node(self, node: yaml.Node, key: Key, locate_line: Callable[[int], str]) -> Any:
        location = (
            self.locations.setdefault(key, locate_line(node.start_mark.line + 1))
            if key
            else self.name
        )
        if len(key) > MAX_DEPTH or len(self.locations) > MAX_VALUE_COUNT:
            raise UsageError(
                f"{location}: more than {MAX_DEPTH} levels or {MAX_VALUE_COUNT:,} values"
            )
        if node.tag.removeprefix("tag:yaml.org,2002:") not in ("str", "seq", "map"):
            raise UsageError(
                f"{location}: tags such as {node.tag} are not read; write a plain value"
            )
        if isinstance(node, yaml.ScalarNode):
            return self._convert_scalar(node, location)
        if isinstance(node, yaml.SequenceNode):
            return [
                self._convert_node(item, (*key, index), locate_line)
                for index, item in enumerate(node.value)
            ]
        mapping: dict[str, Any] = {}
        for key_node, value in node.value:
            name, location = key_node.value, locate_line(key_node.start_mark.line + 1)
            if not isinstance(name, str):
                raise UsageError(
                    f"{location}: a key must be a name; put text with braces in quotes"
                )
            if name in mapping:
                raise UsageError(f"{location}: duplicate key '{name}'; keep one of the two")
            self.locations[*key, name] = location
            mapping[name] = self._convert_node(value, (*key, name), locate_line)
        return mapping

    def _convert_scalar(self, node: yaml.ScalarNode, location: str) -> Any:
        self.character_count += len(node.value)
        if self.character_count > MAX_BYTES:
            raise UsageError(
                f"{location}: with its aliases, the config is over {MAX_BYTES:,} bytes"
            )
        # From \udc80 on, surrogates encode the bytes of a file name that is not UTF-8.
        if re.search("[\0\ud800-\udc7f]", node.value):
            raise UsageError(
                f"{location}: a backslash escape here is not a valid character; use single quotes"
            )
        if node.style == '"' and _ESCAPED_DRIVE_PATH.search(node.value):
            raise UsageError(
                f"{location}: a backslash in double quotes is an escape; {_BACKSLASH_REMEDY}"
            )
        return node.value if node.style else _parse_plain_scalar(node.value)


def _to_plain_values(value: Any) -> Any:
    """Return a copy with lists and numbers in place of NumPy's arrays, except under `data`."""
    if isinstance(value, Mapping):
        return {k: item if k == "data" else _to_plain_values(item) for k, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_to_plain_values, value))
    return value.tolist() if hasattr(value, "tolist") else value


def _select_root_causes(errors: list[ErrorDetails]) -> list[ErrorDetails]:
    """Omit `too_short`, which pydantic also reports for a list whose only item is invalid."""
    return [error for error in errors if error["type"] != "too_short"] or errors


def _parse_plain_scalar(text: str) -> Any:
    """Return the number, boolean, None or string that an unquoted scalar represents."""
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _FLOAT.fullmatch(text) else _KEYWORDS.get(text.lower(), text)
