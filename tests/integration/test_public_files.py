"""Reading files from real instruments and solvers."""

import re

import numpy as np
import pytest
import skrf

from rfann_cli.io.data_files import DataFiles
from rfann_cli.io.dispatch import read_file
from rfann_cli.rf.ports import to_matrices
from rfann_cli.utils.errors import RfannError


@pytest.mark.parametrize(
    ("task", "last_input"),
    [
        ("lna", "WN1"),
        ("loadpull", "freq"),
        ("metasurface", "band"),
        ("nmos", "vb"),
        ("patch", "freq"),
        ("line", "freq"),
        ("dc", "vds"),
    ],
)
@pytest.mark.parametrize("file_name", ["train.csv", "test.csv"])
def test_inputs_of_public_tasks_are_inferred(shared, task, last_input, file_name):
    result = DataFiles(files=shared / "tasks" / task / file_name).load()
    names = list(result.table.columns)
    assert result.inputs == names[: names.index(last_input) + 1]


def test_all_but_the_incomplete_files_are_read(shared):
    refused = set()
    for path in (shared / "data/skrf-formats").rglob("*.*"):
        try:
            read_file(path)
        except RfannError:
            refused.add(path.name)
    without_data = {"LICENSE.txt", "comments.s3p", "ex_1.ts"}
    assert refused == without_data | {"ex_3.ts", "maxgain_ads.csv"}  # no noise data; no header


def test_touchstone_agrees_with_scikit_rf(shared):
    paths = [p for p in (shared / "data").rglob("*") if re.search(r"(?i)\.(s\d+p|ts)$", p.name)]
    # Three are incomplete, and scikit-rf leaves the mixed modes of ex_16 as they are.
    paths = [p for p in paths if not re.match(r"ex_(1|3|16)\.|comments", p.name)]
    assert len(paths) > 60
    for path in paths:
        reference, s = skrf.io.Touchstone(path), to_matrices(read_file(path))
        expected = reference.s
        if (reference.z0 != 50).any():
            waves = "power" if "powerwave" in path.name else "traveling"
            expected = skrf.network.z2s(skrf.network.s2z(reference.s, reference.z0, waves))
        np.testing.assert_allclose(
            s[np.isfinite(s[:, 0, 0])], expected, atol=2e-5, err_msg=path.name
        )


def test_citi_and_mdif_of_one_simulation_agree(shared):
    for ports in (1, 2, 4):
        start = shared / f"data/skrf-formats/io/tests/MDIF_CITI_MDL/test_{ports}p"
        citi, mdif = (
            read_file(start.with_name(start.name + e)) for e in ("_citi.cti", "_gmdif.mdf")
        )
        np.testing.assert_allclose(to_matrices(citi), to_matrices(mdif), atol=1e-7)
        np.testing.assert_allclose(citi.to_matrix(["Cm", "freq"]), mdif.to_matrix(["Cm", "freq"]))


def test_deembedding_matches_foundry_result(shared):
    hbt = shared / "data/ihp-hbt"
    dummies = {"open": hbt / "dummy_open_D54.mdm", "short": hbt / "dummy_short_D64.mdm"}
    actual = DataFiles(files=hbt / "spar_vce.mdm", network="S", **dummies).load()
    expected = DataFiles(files=hbt / "spar_vce.mdm", network="S_deemb").read()
    assert (len(expected), actual.inputs) == (10_952, ["vc", "vb", "freq"])
    np.testing.assert_allclose(to_matrices(actual.table), to_matrices(expected), atol=2e-4)


def test_geometry_from_headers_matches_file_names(shared):
    result = DataFiles(files=shared / "data/ihp-nmos").load()
    assert sorted(result.inputs) == ["MAIN.L", "MAIN.W", "vb", "vd", "vg"]
    assert (len(result.table), sorted(result.table.swept)) == (32_300, ["vb", "vd", "vg"])
    named = DataFiles(files=shared / "data/ihp-nmos", pattern="*~W{w}_L{l}_*").read()
    np.testing.assert_allclose(named.to_matrix("wl"), named.to_matrix(["MAIN.W", "MAIN.L"]))
