"""Parsing column headings such as `dB(S(1,1)) []`, `R:S(1,2)`, `Frequency / GHz`."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from rfann_cli.data.column_names import FREQUENCY, ColumnName
from rfann_cli.data.table import Array
from rfann_cli.io.value_parsing import ASCII_TRANSLATION, parse_unit
from rfann_cli.io.vendor_headings import translate_heading
from rfann_cli.rf.ports import format_entry_name

_FORM_SYNONYMS = {
    "re": "re|real|real part",
    "im": "im|imag|imaginary|imaginary part",
    "mag": "mag|magnitude|abs|lin mag|linear|abs,linear",
    "db": "db|db20|log ?mag|magnitude in db|abs,db",
    "deg": "deg|degrees|phase|ang|angle|arg|c?ang[ _]deg|phase in degrees|arg,degrees",
    "rad": "rad|radians|c?ang[ _]rad|phase in radians",
}
_FORM = "(?P<form>(?i:{}))".format("|".join(_FORM_SYNONYMS.values()))
_UNITLESS_FORM = re.compile(r"(?i)mag|magnitude|abs|phase|ang|angle|arg")
_PORT = r"(?i:p|port)?([1-9]\d{0,5})(?::1)?"
_INDEXED_ENTRY = re.compile(rf"([\w.]+)[(\[]{_PORT}, ?{_PORT}[)\]]")
_COMPACT_ENTRY = re.compile(
    r"(?:Trc\d+_)?([SYZHGsyz])_?(?:([1-9])([1-9])|([1-9]\d{0,5})[_,]([1-9]\d{0,5}))"
)
_MATRIX_NAME = re.compile(r"(?:[\w.]+\.)?([SYZsyz])(?:t|\d+|_\w+)?|([HG])")
_GENERAL_NOTATIONS = [
    re.compile(rf"{_FORM} ?\((?P<operand>.+)\)"),
    re.compile(r"(?P<form>(?i:re|im)|R|I):(?P<operand>.+)"),
    re.compile(
        r"(?P<operand>.+?) ?[(\[](?P<form>(?i:re|im|real|imag|real part|imaginary part))[)\]]"
    ),
    re.compile(r"\|(?P<operand>.+)\|(?P<form>)"),
]
"""Notations for a form of any quantity, such as `re(V(out))`."""
_ENTRY_NOTATIONS = [
    re.compile(rf"(?P<operand>.+?)[ _:/]*[(\[]?{_FORM}[)\]]?"),
    re.compile(rf"{_FORM}[ _:]?(?P<operand>.+)"),
]
"""Notations that apply to matrix entries only, such as `S21 Phase`."""
_BRACKETED_UNIT = re.compile(r"(.+?) ?\[([^\[\]]*)\]")
_PARENTHESIZED_UNIT = re.compile(r"(.+?)( ?)\(([^()]+)\)")
_SLASH_UNIT = re.compile(r"(.+?) / (\S+)")
_PROBE_UNITS = {"v": "V", "i": "A"}
_FREQUENCY_HEADING = re.compile(
    r"(?i)(freq\.?|frequency|f|stimulus)(?:(?:[ _/]| in |, ?)?([kMGT]?Hz))?"
)


class Label(NamedTuple):
    """A parsed column heading."""

    text: str
    """The heading, with its characters and spaces normalized."""
    stem: str
    """The name of the quantity, or of the matrix that the column is an entry of."""
    entry: tuple[int, int] | None = None
    """The zero-based row and column of a matrix entry."""
    kind: str = ""
    """S, Y, Z, H or G for an entry of a network matrix."""
    form: str = ""
    """One of re, im, mag, db, deg and rad, if the column holds a part of a complex quantity."""
    unit: str | None = None
    variation: tuple[tuple[str, str], ...] = ()
    """The (name, value) pairs of the parameters that apply to this column alone."""
    form_word: str = ""
    """The heading's word for `form`, such as `phase`, if that word implies no unit."""


LabeledColumn = tuple[Label, Array]


@lru_cache(4096)
def parse_label(heading: str) -> Label:
    """Split `heading` into its quantity, form, unit and parameter values."""
    text = " ".join(unicodedata.normalize("NFC", heading).replace('"', "").split())
    text = text.translate(ASCII_TRANSLATION)
    # Remove the apostrophe that prevents a spreadsheet from evaluating a formula.
    text = re.sub(r"^'(?=[-=+@])", "", text)
    name, variation = _split_variation(text) if len(text) < 10_000 else (text, ())
    if len(name) > 300:
        return Label(text, text)
    name = translate_heading(name)
    unit = None
    if not (label := _parse_quantity(name)):
        name, unit = _split_unit(name)
        label = _parse_quantity(name) or Label(text, name)
    label = label._replace(text=text, variation=variation)
    unit_form = _parse_form(unit) if unit else ""
    is_polar = label.form in ("mag", "deg") and unit_form in ("db", "deg", "rad")
    if unit_form and (label.kind or is_polar):
        return label._replace(form=unit_form, form_word="")
    if frequency := _FREQUENCY_HEADING.fullmatch(name):
        # LTspice's frequency column, which is in Hz, has the heading `Freq.`.
        unit = unit or frequency[2] or ("Hz" if name == "Freq." else None)
        is_in_hertz = unit and (parse_unit(unit) or (1, ""))[1] == "Hz"
        if is_in_hertz or frequency[1].lower().startswith("freq"):
            label = label._replace(stem=FREQUENCY)
    return label._replace(unit=unit or None)


def parse_complex_label(name: str) -> Label:
    """Return the label of a column of complex values, in which `s21` or `S_2_1` is an entry."""
    return _parse_operand(name) if _COMPACT_ENTRY.fullmatch(name) else parse_label(name)


def make_column_names(labels: Sequence[Label]) -> list[str]:
    """Return the column name of each label. A network entry is named after its `kind`."""
    entries = [label.entry for label in labels if label.kind and label.entry]
    port_count = 1 + max(map(max, entries), default=-1)
    # Names such as S1_2_re belong to a network of ten or more ports, and are preserved.
    if any(re.fullmatch(r"[SYZ]\d+_\d+_(re|im|db|mag|deg)", label.text) for label in labels):
        port_count = max(port_count, 10)
    names = []
    for label in labels:
        quantity = label.stem
        if label.entry and label.kind:
            quantity = format_entry_name(label.kind, *label.entry, port_count)
        elif label.entry:
            quantity = format_entry_name(label.stem, *label.entry, 1 + max(label.entry))
        names.append(str(ColumnName(quantity, "deg" if label.form == "rad" else label.form)))
    return names


def normalize_heading(heading: str) -> str:
    """Return the name that a column with `heading` gets in a table: `freq` for `f_khz`."""
    return make_column_names([parse_label(heading)])[0]


def resolve_column_name(name: str, columns: Collection[str]) -> str:
    """Return the member of `columns` that `name` is a file's heading for, or else `name`."""
    if any(column.lower() == name.lower() for column in columns):
        return name
    return normalized if (normalized := normalize_heading(name)) in columns else name


def _split_variation(text: str) -> tuple[str, tuple[tuple[str, str], ...]]:
    """Return `text` without its parameter values, and those: HFSS's `- w='1mm'`, CST's `(w=1)`."""
    if match := re.fullmatch(r"(.{1,300}?) - (?:[^=']{1,99}? )?((?:[^\s=]++='[^']*+' ?)++)", text):
        return match[1], tuple(re.findall(r"([^\s=]+)='([^']*)'", match[2]))
    if match := re.search(r" \(((?:\w+=[^\s;,()]+[;,]? ?){1,99}+)\)", text):
        pairs = tuple(re.findall(r"(\w+)=([^\s;,()]+)", match[1]))
        return text.replace(match[0], ""), pairs
    return text, ()


def _split_unit(text: str) -> tuple[str, str | None]:
    """Return the name and any unit of `name [unit]`, `name (unit)` or `name / unit`."""
    if match := _BRACKETED_UNIT.fullmatch(text):
        name, unit = match.groups()
        is_index = re.fullmatch(r"[\d,]+", unit)
        return (text, None) if is_index else (name, unit.strip())
    if match := _PARENTHESIZED_UNIT.fullmatch(text):
        name, space, unit = match.groups()
        if conversion := parse_unit(unit):
            _, si_unit = conversion
            # In v(in), i(s) or gain(min), the word in parentheses is a node or a qualifier.
            is_node = not space and _PROBE_UNITS.get(name.lower(), si_unit) != si_unit
            is_bare_prefix = not si_unit and unit not in ("%", "-")
            if not (is_node or is_bare_prefix or unit == "min"):
                return name, unit
        # Network analyzers write (U) for a dimensionless quantity.
        return name if unit == "U" else text, None
    if (match := _SLASH_UNIT.fullmatch(text)) and parse_unit(match[2]):
        return match[1], match[2]
    return text, None


def _parse_quantity(text: str) -> Label | None:
    """Return the label of a matrix entry or of a form of a complex quantity, or else None."""
    if _INDEXED_ENTRY.fullmatch(text) or re.fullmatch(r"S\d+,?\d+", text):
        return _parse_operand(text)
    for pattern in (*_GENERAL_NOTATIONS, *_ENTRY_NOTATIONS):
        if match := pattern.fullmatch(text):
            label = _parse_operand(match["operand"])
            if label.kind or (
                pattern in _GENERAL_NOTATIONS and _is_operand(match["operand"], text)
            ):
                word = {"R": "re", "I": "im", "": "abs"}.get(match["form"], match["form"].lower())
                form_word = word if _UNITLESS_FORM.fullmatch(word) else ""
                return label._replace(form=_parse_form(word), form_word=form_word)
    return _parse_operand(text) if re.fullmatch(r"\w+\([\w:]+(,[\w:]+)+\)", text) else None


def _is_operand(operand: str, heading: str) -> bool:
    """Return whether `operand` is a quantity, unlike in `Phase (deg)` and `mag(I(R7)) (mA)`."""
    depths = list(accumulate((character == "(") - (character == ")") for character in operand))
    is_unit = operand.lower() in ("deg", "degrees", "rad", "db", "dbm", "\N{DEGREE SIGN}", "ohm")
    is_unit = is_unit or (heading.endswith(f" ({operand})") and parse_unit(operand) is not None)
    return min(depths) >= 0 and depths[-1] == 0 and not is_unit


def _parse_operand(text: str) -> Label:
    """Return the label of a quantity without a form, such as `S(2,1)`, `S21` or `V(a,b)`."""
    if match := _INDEXED_ENTRY.fullmatch(text) or _COMPACT_ENTRY.fullmatch(text):
        row, column = (int(index) - 1 for index in match.groups()[1:] if index)
        matrix = _MATRIX_NAME.fullmatch(match[1])
        stem = match[1].upper() if len(match[1]) == 1 and matrix else match[1]
        return Label(text, stem, (row, column), (matrix[1] or matrix[2]).upper() if matrix else "")
    if match := re.fullmatch(r"(\w+)\(([\w:]+(?:,[\w:]+)+)\)", text):
        return Label(text, "_".join([match[1], *match[2].replace(":", ".").split(",")]))
    return Label(text, text)


def _parse_form(word: str) -> str:
    """Return the form that `word` is a synonym of, or an empty string."""
    word = "deg" if word == "\N{DEGREE SIGN}" else word.lower()
    return next((form for form, regex in _FORM_SYNONYMS.items() if re.fullmatch(regex, word)), "")
