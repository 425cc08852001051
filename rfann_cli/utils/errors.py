"""Errors that a user can cause. Each message gives the location, the cause and the remedy."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType


class RfannError(Exception):
    """Invalid data or a failed stage."""

    exit_status = 1


class UsageError(RfannError):
    """An invalid command line or config."""

    exit_status = 2


class MissedLimitError(RfannError):
    """A command needs a model that has passed its test limits, and this one has not."""

    exit_status = 3


class SettingError(UsageError):
    """An invalid setting that is detected on use. The pipeline adds the config's file and line."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(key, problem)
        self.key, self.problem = key, problem

    def __str__(self) -> str:
        return f"{self.key}: {self.problem}"


def format_suggestion(word: str, choices: Iterable[str]) -> str:
    """Return a clause that names the closest match to `word`, or else lists all `choices`."""
    by_lowercase = {choice.lower(): choice for choice in choices}
    if nearest := difflib.get_close_matches(word.lower(), by_lowercase, n=1):
        return f"did you mean '{by_lowercase[nearest[0]]}'?"
    return f"choose from {', '.join(by_lowercase.values())}"


def import_optional(module: str, extra: str) -> ModuleType:
    """Import `module`, which the optional dependency group `extra` installs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise RfannError(
            f"{module} is not installed; in rfann's source directory run: pip install '.[{extra}]'"
        ) from error
