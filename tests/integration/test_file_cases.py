"""Each directory of tests/cases holds files with a known defect or ambiguity, and the result."""

import json
import logging
from pathlib import Path

import numpy as np
import pytest

from rfann_cli.io.data_files import DataFiles
from rfann_cli.utils.errors import RfannError

CASES = Path(__file__).parents[1] / "cases"
OTHER_PREFIXES = ("column-", "export-", "h5-", "predict-", "split-", "train-", "yaml-")
"""The cases that are not about reading files, and have tests of their own."""
REFUSED_CASES = {"phase-unitless-radians-arg", "wide-numeric-frequencies"}
"""The cases with the outcome `values_or_error` that are refused."""


def make_data_files(directory, expected):
    supplied = dict(expected.get("user_supplies", {}))
    return DataFiles(
        files=[directory / name for name in sorted(expected["files"])],
        pattern=supplied.pop("pattern", None),
        network=supplied.pop("output", None),
        columns=supplied.pop("columns", ()),
        file_reference=supplied.pop("file_reference", None),
        units=supplied.pop("units", supplied),
    )


@pytest.mark.parametrize(
    "case", sorted(p.name for p in CASES.iterdir() if not p.name.startswith(OTHER_PREFIXES))
)
def test_case_gives_expected_values_or_error(case, caplog):
    caplog.set_level(logging.INFO, "rfann")
    expected = json.loads((CASES / case / "expected.json").read_text())
    data = make_data_files(CASES / case, expected)
    if expected["outcome"] == "error" or case in REFUSED_CASES:
        with pytest.raises(RfannError) as exc_info:
            data.read()
        for expected_message in expected["error_must_name"]:
            assert expected_message in str(exc_info.value)
        return
    table = data.read()
    for name, values in expected["columns"].items():
        np.testing.assert_allclose(table[name], values, 1e-9, 1e-9 * name.startswith("S"))
    if inputs := expected.get("checks", {}).get("init_inputs"):
        assert data.load().inputs == inputs
        assert list(table.columns) == list(expected["columns"])
    for expected_message in expected.get("warning_must_name", []) + expected.get(
        "should_mention", []
    ):
        assert expected_message in caplog.text
    if noise := expected.get("noise"):
        assert table["nfmin_db"].tolist() == noise["nfmin_db"]
        assert table["rn"].tolist() == noise["rn_ohm"]
