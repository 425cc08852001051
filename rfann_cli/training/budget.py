"""The time and the number of gradient evaluations that a fit may use."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Self


class DeadlineExceeded(Exception):
    """The active budget's deadline passed during an optimizer step."""


@dataclass(frozen=True)
class Budget:
    deadline: float = math.inf
    """A value of `time.time()`, which worker processes share."""
    gradient_count: float = math.inf
    """Gradient evaluations on all training rows. Unlike a deadline, this limit is reproducible."""

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.time()

    @property
    def is_expired(self) -> bool:
        return self.seconds_left <= 0

    def limit_seconds(self, seconds: float) -> Self:
        """Return this budget with a deadline at most `seconds` from now."""
        return replace(self, deadline=min(self.deadline, time.time() + seconds))

    def split(self, fraction: float) -> Self:
        """Return the budget of a phase that may use `fraction` of what is left."""
        shortened = self.limit_seconds(fraction * self.seconds_left)
        return replace(shortened, gradient_count=fraction * self.gradient_count)

    @contextmanager
    def activate(self) -> Iterator[None]:
        """Make this the budget that `check_deadline` and `get_active_budget` see."""
        token = _active_budget.set(self)
        try:
            yield
        finally:
            _active_budget.reset(token)


UNLIMITED = Budget()
_active_budget = ContextVar("budget", default=UNLIMITED)


def get_active_budget() -> Budget:
    return _active_budget.get()


def check_deadline() -> None:
    """Raise DeadlineExceeded if the active budget is expired. Called between blocks of rows."""
    if get_active_budget().is_expired:
        raise DeadlineExceeded
