"""Design parameters in file names, as the `pattern` option describes them."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from rfann_cli.io.read_options import ReadOptions
from rfann_cli.io.source_file import SourceFile
from rfann_cli.io.value_parsing import Quantity
from rfann_cli.utils.errors import RfannError

_PREFIX = "[fpnu\N{MICRO SIGN}\N{GREEK SMALL LETTER MU}mkMGT]"
_UNIT = rf"mils?|dBm?|deg|aF|K(?:[Oo]hms?|Hz)|{_PREFIX}?(?:[Oo]hms?|Hz|[mVAFHWs])|{_PREFIX}|K"
_DIGITS = r"(?:\d+(?:[.,pnumkKMGRV]\d+)?|\.\d+)(?:[eE][-+]?\d+)?"
_NUMBER = re.compile(rf"(?:[-+mn]|neg)?{_DIGITS}(?:{_UNIT})?")
_WORD = r"[^\W\d_][^/_]*?"
_NUMBER_PARTS = re.compile(r"([-+]|neg|[mn])?(\d*)(?:([.,pnumkKMGRV])(\d+))?([eE][-+]?\d+)?(.*)")


def compile_pattern(pattern: str, text_names: Collection[str] = ()) -> re.Pattern[str]:
    """Return a regular expression for paths, with a named group for each `{name}` of `pattern`.

    `{name}` matches a number with an optional prefix or unit, or else a word. One of `text_names`,
    like `*`, matches any text.
    """
    tokens = re.split(r"(\{[^{}]*\}|\*+)", pattern.replace("\\", "/"))
    names = [token[1:-1] for token in tokens if _is_placeholder(token)]
    if not names or len(set(names)) < len(names) or not all(map(str.isidentifier, names)):
        raise ValueError("a pattern needs distinct names in braces, as in w{w}_l{l}.s2p")
    tokens, expression = ["", *filter(None, tokens), ""], ""
    for previous, token, following in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if token.startswith("*"):
            expression += "[^/]*?"
        elif _is_placeholder(token) and token[1:-1] in text_names:
            expression += f"(?P<{token[1:-1]}>[^/]+?)"
        elif _is_placeholder(token):
            # A letter next to `*` may belong to the text that `*` matches.
            sign = "[-+]?" if previous.startswith("*") else "(?:[-+mn]|neg)?"
            boundary = "(?![A-Za-z])" if following.startswith("*") else ""
            number = rf"{sign}{_DIGITS}(?:(?:{_UNIT}){boundary})?"
            # Nothing would mark the ends of a word beside `*` or another field.
            is_delimited = not any(
                t.startswith("*") or _is_placeholder(t) for t in (previous, following)
            )
            expression += f"(?P<{token[1:-1]}>{number}{f'|{_WORD}' if is_delimited else ''})"
        else:
            expression += f"(?i:{re.escape(token)})"
    return re.compile(rf"(?:^|/){expression}(?:\.[A-Za-z]\w*)?$")


def parse_filenames(
    pattern: str, paths: Collection[Path], options: ReadOptions
) -> dict[Path, dict[str, Quantity | str]]:
    """Return, for each of `paths`, the value of each `{name}` of `pattern`.

    A field is text if it is a word in every name. A number such as `m5`, for -5, is a word too.
    """
    text_names = set(options.text)
    expression, fields = compile_pattern(pattern, text_names), {}
    for path in paths:
        if (match := expression.search(path.absolute().as_posix())) is None:
            raise RfannError(f"{path}: the name does not match the pattern {pattern}")
        fields[path] = match.groupdict()
    for name in expression.groupindex.keys() - text_names:
        word_path = next(
            (path for path in paths if not _NUMBER.fullmatch(fields[path][name])), None
        )
        number_path = next((path for path in paths if not fields[path][name][0].isalpha()), None)
        if word_path and number_path:
            raise RfannError(
                f"{word_path}: {name} is '{fields[word_path][name]}' in this name, but a number in "
                f"{number_path.name}; exclude the file, or set `text: [{name}]` under data"
            )
        if word_path:
            text_names.add(name)
    return {
        path: {
            name: text
            if name in text_names
            else _parse_number(SourceFile(path, options), name, text)
            for name, text in fields[path].items()
        }
        for path in paths
    }


def infer_pattern(paths: Sequence[Path]) -> str | None:
    """Return the pattern of `paths` that differ only in numbers, or None if there is none.

    Each number that varies is named after the letters before it.
    """
    number = rf"(-?{_DIGITS}(?:(?:{_UNIT})(?![A-Za-z0-9]))?)"
    for depth in (1, 2):
        names = ["/".join(path.absolute().with_suffix("").parts[-depth:]) for path in paths]
        # Literal text is at even indices, and numbers are at odd indices.
        token_lists = [re.split(number, name) for name in names]
        if len(set(names)) < len(names) or len({tuple(each[::2]) for each in token_lists}) > 1:
            continue
        tokens = list(token_lists[0])
        for index in range(1, len(tokens), 2):
            if len({each[index] for each in token_lists}) > 1:
                words = re.findall("[A-Za-z]+", tokens[index - 1]) or [f"x{index // 2 + 1}"]
                tokens[index] = f"{{{words[-1]}}}"
        pattern = "".join(tokens) + paths[0].suffix
        with suppress(ValueError):
            compile_pattern(pattern)
            return pattern
    return None


def _is_placeholder(token: str) -> bool:
    return token.startswith("{") and token.endswith("}")


def _parse_number(source: SourceFile, name: str, text: str) -> Quantity:
    """Parse `text`. In 2p5 and 2R5 the letter is a decimal point; in 2u5 or 1V8 also a suffix."""
    match = _NUMBER_PARTS.fullmatch(text)
    assert match is not None
    sign, integer, separator, fraction, exponent, unit = match.groups("")
    sign = "" if sign in ("", "+") else "-"
    prefix = "" if separator in ".,pR" else separator
    normalized = f"{sign}{integer}.{fraction}{exponent}{prefix}{unit}"
    quantity = source.parse_parameter(name, normalized, is_spice=separator == "K")
    if quantity is None:
        raise source.make_error(None, f"'{text}' in the name is not a number")
    return quantity
