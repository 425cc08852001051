"""Checks that the binary formats share, since libraries rather than rfann parse them."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from zipfile import ZipFile

from rfann_cli.io.source_file import MAX_TOTAL_BYTES, SourceFile
from rfann_cli.utils.errors import RfannError


@contextmanager
def report_damage(source: SourceFile, format_name: str) -> Iterator[None]:
    """Convert any error of a library that parses `source` to an RfannError."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except RfannError:
        raise
    except BaseException as error:
        # The libraries raise many types for damaged input, and a panic in Rust is no Exception.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        cause = str(error)[:200] or type(error).__name__
        raise source.make_error(
            None, f"cannot be read as a {format_name} ({cause}); it may be truncated or damaged"
        ) from error


def check_unpacked_size(source: SourceFile, content: ZipFile | int) -> None:
    """Raise if `content`, an archive or a number of bytes, is past the limit on data files."""
    byte_count = content if isinstance(content, int) else sum(m.file_size for m in content.filelist)
    if byte_count > MAX_TOTAL_BYTES:
        raise source.make_error(
            None,
            f"unpacks to {byte_count / 1e9:.1f} GB, and rfann reads up to "
            f"{MAX_TOTAL_BYTES / 1e9:g} GB; export fewer points",
        )
