"""A Python callable as a simulator: the digest that identifies it in the result cache."""

import io
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from rfann_cli.sources.cache.keys import compute_digest


@dataclass(frozen=True, eq=False)
class PythonCallable:
    call: Callable[..., Any]

    @property
    def name(self) -> str:
        return getattr(self.call, "__name__", type(self.call).__name__)

    @cached_property
    def digest(self) -> str:
        """The digest of the code and of the values that it uses, as they were before any call."""
        _DigestPickler(stream := io.BytesIO()).dump(self.call)
        return compute_digest([stream.getvalue()])

    def __str__(self) -> str:
        return f"{self.name} ({self.digest})"


class _DigestPickler(pickle.Pickler):
    """Writes bytes that change with the user's code and data, and that nothing reads back.

    A plain pickle holds only the name of a function. One of cloudpickle holds only the name of an
    importable function, and file names that change whenever a notebook's kernel restarts.
    """

    def persistent_id(self, value: Any) -> Any:
        # The order of a set of strings differs between processes.
        return sorted(value, key=repr) if isinstance(value, set | frozenset) else None

    def reducer_override(self, value: Any) -> Any:
        if value is object:
            return NotImplemented
        # A state is written after its object is memoized, so a recursive function terminates.
        return object, (), _describe_object(value)


def _describe_object(value: Any) -> Any:
    """Return what determines the behavior of `value`, which is not a built-in container."""
    if isinstance(value, ModuleType):
        return _get_public_members(value) if _is_users_module(value.__name__) else value.__name__
    if isinstance(value, type | FunctionType) and not _is_users_module(value.__module__):
        # A library may have wrapped the user's function, or have created one around their data.
        return value.__module__, value.__qualname__, _list_closure_values(value)
    if isinstance(value, type):
        return value.__bases__, _get_public_members(value)
    if isinstance(value, FunctionType):
        names = _iterate_names(value.__code__)
        variables = {name: value.__globals__[name] for name in names if name in value.__globals__}
        defaults = value.__defaults__, value.__kwdefaults__
        return value.__code__, defaults, variables, _list_closure_values(value)
    if isinstance(value, CodeType):
        return value.co_code, value.co_consts, value.co_names, value.co_varnames
    if isinstance(value, property):
        return (value.fget,)
    wrapped = vars(value).get("__wrapped__") if hasattr(value, "__dict__") else None
    if isinstance(value, staticmethod | classmethod):
        wrapped = value.__func__
    try:
        reduced = value.__reduce_ex__(4)
    except Exception:  # a handle, such as a lock or a solver's session, has no value to compare
        return type(value), wrapped
    if isinstance(reduced, str):  # the name of a global, such as a built-in function
        return getattr(value, "__module__", None), reduced, wrapped
    return [list(part) if isinstance(part, Iterator) else part for part in reduced], wrapped


def _get_public_members(namespace: ModuleType | type) -> dict[str, Any]:
    """Return the members, except special ones that are not code, such as `__file__`."""
    return {
        name: member
        for name, member in vars(namespace).items()
        if not name.startswith("__") or isinstance(member, FunctionType)
    }


def _list_closure_values(function: Any) -> list[Any]:
    values = []
    for cell in function.__closure__ or () if isinstance(function, FunctionType) else ():
        with suppress(ValueError):  # the variable is not assigned yet
            values.append(cell.cell_contents)
    return values


def _iterate_names(code: CodeType) -> Iterator[str]:
    """Yield the names that `code` and its nested functions may look up as globals."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iterate_names(constant)


@cache
def _is_users_module(name: str | None) -> bool:
    """Return whether the module is a script, a notebook or another file that is not installed."""
    if name == "__main__" or name not in sys.modules:
        return True
    path = getattr(sys.modules[name], "__file__", None)
    if not path or name.partition(".")[0] in ("rfann_cli", *sys.stdlib_module_names):
        return False
    return not {"site-packages", "dist-packages"} & set(Path(path).parts)
