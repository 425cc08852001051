"""Properties that the readers of all formats share, checked on the files in tests/cases."""

import json
from pathlib import Path

import numpy as np
import pytest

from rfann_cli.io.dispatch import read_columns, read_file
from rfann_cli.io.read_options import ReadOptions
from rfann_cli.utils.errors import RfannError

PREFIXES = ("ade", "b1500", "binary", "loadpull", "mdif-block", "mdif-string", "ngspice", "qucs")
PREFIXES += ("s-heading", "spice", "viva", "vna", "wide-named")
PATHS = [
    path
    for path in sorted((Path(__file__).parents[1] / "cases").glob("*/*"))
    if path.parent.name.startswith(PREFIXES) and path.suffix != ".json"
]
parametrize_paths = pytest.mark.parametrize("path", PATHS, ids=lambda path: path.parent.name)


def mutate_bytes(content, rng):
    """Return `content` with one range deleted, repeated, or replaced by a short token."""
    start = int(rng.integers(len(content)))
    stop = start + int(rng.choice([0, 1, 2, 8, 40, len(content)]))
    tokens = [b"", b"", content[start:stop] * 2, b"\n", b",", b" ", b'"', b"0", b"-", b"nan", b"x"]
    return content[:start] + tokens[rng.integers(len(tokens))] + content[stop:]


@parametrize_paths
def test_read_columns_gives_the_inputs_of_a_prediction(path):
    columns = json.loads(path.with_name("expected.json").read_text())["columns"]
    names = [name for name in columns if not name.endswith(("_re", "_im"))][:3]
    [block] = read_columns(path, names, ReadOptions())
    np.testing.assert_allclose(block.to_matrix(names), [columns[name] for name in names])


@parametrize_paths
def test_damaged_file_is_read_or_refused_without_another_exception(path, tmp_path, rng):
    refused_count = 0
    for _ in range(25):
        (damaged_path := tmp_path / path.name).write_bytes(mutate_bytes(path.read_bytes(), rng))
        try:
            read_file(damaged_path)
        except RfannError as error:
            refused_count += path.name in str(error)
    assert refused_count
