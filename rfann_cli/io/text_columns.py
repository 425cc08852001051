"""Which text columns of a table are read: those that hold options, such as a metal's name."""

import re
from collections.abc import Sequence

import numpy as np

from rfann_cli.data.options import MAX_OPTION_COUNT, Options
from rfann_cli.data.table import Table
from rfann_cli.io.labels import Label, make_column_names
from rfann_cli.io.source_file import SourceFile

_NUMERAL = re.compile(r"[-+(\[]*[.,]?\d")


def select_text_indices(
    source: SourceFile, labels: Sequence[Label], text_indices: Sequence[int]
) -> list[int]:
    """Return the `text_indices` whose columns the caller may need, and note the others."""
    names, selected = make_column_names(labels), []
    for index in text_indices:
        name, label = names[index], labels[index]
        is_plain = not (label.kind or label.variation) and names.count(name) == 1
        if is_plain and source.is_column_used(name):
            selected.append(index)
        else:
            _note_skipped_column(source, label.text)
    return selected


def drop_free_text(source: SourceFile, table: Table) -> Table:
    """Return `table` without the text columns that hold remarks or labels rather than options."""
    for name, options in table.options.items():
        is_repeated = len(options) <= max(1, len(table) / 2) and not np.isnan(table[name]).any()
        if not keep_text_column(source, name, options, is_repeated):
            table = table.select(other for other in table.columns if other != name)
    return table


def keep_text_column(source: SourceFile, name: str, options: Options, is_repeated: bool) -> bool:
    """Return whether a text column is read: the caller needs it, or it `is_repeated` in all rows.

    Raises if a needed column may be numbers in a notation that is not understood, since as options
    they would silently lose their order.
    """
    if name.lower() in map(str.lower, source.options.text):
        return True
    numerals = [option for option in options if _NUMERAL.match(option)]
    is_numeric = 2 * len(numerals) > len(options)
    if not source.used_columns:
        is_kept = is_repeated and not is_numeric and len(options) <= MAX_OPTION_COUNT
    elif (is_kept := source.is_column_used(name)) and is_numeric:
        raise source.make_error(
            None,
            f"{numerals[0]!r} in column {name} is not a number; correct it or, if the column "
            f"holds text options, set `text: [{name}]` under data",
        )
    if not is_kept:
        _note_skipped_column(source, name)
    return is_kept


def _note_skipped_column(source: SourceFile, heading: str) -> None:
    source.add_note(f"skipped the column {heading}, which holds text")
