import pytest

from rfann_cli.io.dispatch import read_file
from rfann_cli.io.read_options import ReadOptions


@pytest.fixture(scope="session")
def read_text(tmp_path_factory):
    """Return a function that writes a text to a file of the given name, and reads that file."""
    directory = tmp_path_factory.mktemp("texts")

    def write_and_read(name, text, **options):
        (directory / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_file(directory / name, ReadOptions(**options))

    return write_and_read
