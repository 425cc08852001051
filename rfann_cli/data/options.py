"""Text columns, which are stored as codes: each value's index in the column's sorted options."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rfann_cli.utils.errors import format_suggestion

Options = tuple[str, ...]
MAX_OPTION_COUNT = 100
"""The most options that a text input may have. Each is one input of the estimator."""


def is_text(values: NDArray[Any]) -> bool:
    """Return whether `values` is an array of strings, of any NumPy type."""
    if values.dtype.kind == "O":
        return any(isinstance(value, str) for value in values.flat)
    return values.dtype.kind in "UT"


def sort_options(texts: Iterable[str]) -> Options:
    """Return the distinct non-empty `texts`, sorted so that M2 precedes M10."""
    return tuple(sorted(set(texts) - {""}, key=lambda text: (pad_numbers(text), text)))


def pad_numbers(text: str) -> str:
    """Return a sort key for `text` that compares the numbers in it by value."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), text)


def encode_text(
    texts: ArrayLike, options: Options | None = None
) -> tuple[NDArray[np.float64], Options]:
    """Return the code of each of `texts`, and the options: by default the distinct `texts`.

    An empty text has the code NaN. Raises ValueError for a text that is not one of `options`.
    """
    texts = np.asarray(texts)
    cells = texts.ravel().tolist()
    # None and NaN are how pandas marks an empty cell.
    stripped = {
        c: "" if c is None or c != c else normalize_option(str(c)) for c in dict.fromkeys(cells)
    }
    options = sort_options(stripped.values()) if options is None else options
    known = {option: float(code) for code, option in enumerate(options)} | {"": np.nan}
    for text in stripped.values():
        if text not in known:
            raise ValueError(f"'{text}' is not an option; {format_suggestion(text, options)}")
    codes = {cell: known[text] for cell, text in stripped.items()}
    return np.array([codes[cell] for cell in cells]).reshape(texts.shape), options


def decode_text(codes: ArrayLike, options: Sequence[str]) -> NDArray[np.object_]:
    """Return the option of each of `codes`, and an empty text for NaN."""
    return np.array([*options, ""], object)[_to_indices(codes, len(options))]


def recode(codes: ArrayLike, source: Options, target: Options) -> NDArray[np.float64]:
    """Convert `codes` of the options `source` to those of `target`.

    Raises ValueError if one that occurs is not in `target`.
    """
    indices = _to_indices(codes, len(source))
    is_used = np.bincount(indices.ravel(), minlength=len(source) + 1) > 0
    used_options = [
        option if used else "" for option, used in zip([*source, ""], is_used, strict=True)
    ]
    return encode_text(used_options, target)[0][indices]


def normalize_option(text: str) -> str:
    """Return `text` in NFC with single spaces, and without a spreadsheet's escape of a formula."""
    text = unicodedata.normalize("NFC", text)  # macOS decomposes the accents in a file's name
    return re.sub(r"^'(?=[-=+@])", "", " ".join(text.split()))


def _to_indices(codes: ArrayLike, option_count: int) -> NDArray[np.int64]:
    numbers: NDArray[np.float64] = np.asarray(codes, float)
    filled: NDArray[np.float64] = np.nan_to_num(numbers, nan=option_count)
    return filled.astype(np.int64)
