"""Applying the option `table` to a file that has several sheets, plots or analyses."""

from collections.abc import Collection
from fnmatch import fnmatchcase

from rfann_cli.io.formatting import format_list
from rfann_cli.io.source_file import SourceFile
from rfann_cli.utils.errors import format_suggestion


def select_tables(source: SourceFile, names: Collection[str], noun: str) -> list[str]:
    """Return the `names` that the option `table` matches. Without it, there must be only one.

    `noun` is the format's word for a table, in the plural.
    """
    pattern = source.options.table
    if pattern is None:
        if len(names) > 1:
            raise source.make_error(
                None,
                f"holds several {noun}: {format_list(map(repr, names))}; choose one, as in "
                f"--table {next(iter(names))!r} (in a config, table), or join all with --table '*'",
            )
        return list(names)
    matches = [name for name in names if name == pattern] or [
        name for name in names if fnmatchcase(name.lower(), pattern.lower())
    ]
    if not matches:
        suggestion = format_suggestion(pattern, names)
        raise source.make_error(None, f"none of its {noun} is '{pattern}'; {suggestion}")
    return matches
