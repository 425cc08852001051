"""Decoding a text file into chunks of whole lines."""

import codecs
import io
import re
from collections.abc import Generator, Iterator
from typing import TextIO

from charset_normalizer.utils import identify_sig_or_bom

from rfann_cli.io.source_file import SourceFile

_CHUNK_LENGTH = 1 << 21
_MAX_LINE_LENGTH = 1 << 24
_FRACTION = re.compile(r"[.,](\d*(?:[eE][-+]?\d*)?)$")


def _decode_as_latin_1(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("latin_1"), error.end


codecs.register_error("rfann_latin_1", _decode_as_latin_1)


def read_text_chunks(source: SourceFile) -> Generator[str]:
    """Yield the text of `source` in chunks of whole lines.

    The encoding is that of the byte-order mark, or else UTF-8 with Latin-1 for invalid bytes.
    Detecting it from the content needs the whole file in memory, which `predict` must avoid.
    """
    try:
        with source.path.open("rb") as binary_stream:
            encoding = identify_sig_or_bom(binary_stream.peek())[0] or "utf_8"
            with io.TextIOWrapper(binary_stream, encoding, errors="rfann_latin_1") as stream:
                yield from _read_chunks(source, stream)
    except OSError as error:
        raise source.make_error(None, f"cannot be read: {error.strerror}") from error


def _read_chunks(source: SourceFile, stream: TextIO) -> Iterator[str]:
    while chunk := stream.read(_CHUNK_LENGTH):
        line_remainder = stream.readline(_MAX_LINE_LENGTH)
        # DOS programs end a file with Ctrl-Z.
        chunk = (chunk + line_remainder).replace("\ufeff", "").rstrip("\x1a")
        if "\0" in chunk:
            raise source.make_error(
                None, "has zero bytes, so it is damaged or is not text; save it as UTF-8 or CSV"
            )
        if len(line_remainder) == _MAX_LINE_LENGTH:
            raise source.make_error(None, f"a line is over {_MAX_LINE_LENGTH:,} characters long")
        if not chunk.endswith("\n"):
            _check_last_number(source, chunk)
        yield chunk


def _check_last_number(source: SourceFile, text: str) -> None:
    """Raise if the last number of `text` has fewer decimals than the fixed-width ones above it."""
    lines = text.rsplit("\n", 50)[-50:]
    separator = r"[\s;,]+" if "." in lines[-1] else r"[\s;]+"
    *previous_rows, last_row = (re.split(separator, line) for line in lines)
    last_token = last_row[-1]
    lengths = [
        _get_fraction_length(row[-1])
        for row in previous_rows
        if len(row) == len(last_row) and _starts_with_number(row[-1])
    ]
    is_fixed_width = len(lengths) >= 2 and len(set(lengths)) == 1 and lengths[0] >= 5
    if not is_fixed_width or not _starts_with_number(last_token):
        return
    # In a short file, a number may lack a digit or two because trailing zeros are omitted.
    tolerance = 0 if len(lengths) >= 20 or "e" in last_token.lower() else 2
    if _get_fraction_length(last_token) < lengths[0] - tolerance:
        raise source.make_error(
            None,
            f"truncated: the last line ends within the number {last_token[:40]}; "
            "if that is the whole number, add a line break after it",
        )


def _starts_with_number(token: str) -> bool:
    return bool(re.match(r"[-+]?\.?\d", token))


def _get_fraction_length(token: str) -> int:
    """Return the number of characters after the decimal mark, including any exponent."""
    match = _FRACTION.search(token[-40:])
    return len(match[1]) if match else 0
