"""`rfann import` from the command line to the written file."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from sample_tables import SWEEP

import rfann_cli as rfann
from rfann_cli.io import artifacts


def test_import_writes_the_same_table_in_both_formats(cli, write_files):
    write_files(SWEEP)
    options = ["--pattern", "r{r}_c{c}", "--unit", "c=pF", "--derive", "R"]
    for output in ("out.csv", "out.h5"):
        result = cli(["import", "sweep", *options, "-o", output], status=0)
        assert "9 files: 9 designs, 27 rows" in result.stderr
    stored, text = artifacts.read_table(Path("out.h5")), rfann.import_files("out.csv")
    assert Path("out.csv").read_text().startswith("r,c,freq,S11_re,S11_im,R\n10,1.5e-12,")
    assert (stored.to_matrix(stored.columns) == text.to_matrix(stored.columns)).all()
    np.testing.assert_allclose(stored["R"], stored["r"])
    assert json.loads(artifacts.read_header(Path("out.h5"))["config"])["data"]["units"] == {
        "c": "pF"
    }


@pytest.mark.parametrize(
    ("arguments", "status", "expected_message"),
    [
        ("good.csv bad.s1p -o out.csv", 1, "bad.s1p, line 3"),
        ("good.csv -o good.csv", 2, "is an input too"),
        ("good.csv -o out.xlsx", 2, ".h5 or .csv"),
        ("good.csv --unit w", 2, "NAME=UNIT"),
        ("good.csv --unit w=parsec", 2, "not a known unit"),
        ("good.csv --pattern w", 2, "names in braces"),
        ("good.csv --derive Q -o out.csv", 2, "derive: 'Q' is not in the data"),
        ("missing.csv", 1, "no such file"),
        ("", 2, "name the files"),
    ],
)
def test_failed_import_writes_no_file(cli, write_files, arguments, status, expected_message):
    files = {"good.csv": "w,y\n1,2\n", "bad.s1p": "#\n1 0 0\n2 0\n"}
    write_files(files)
    assert expected_message in cli(f"import {arguments}", status=status).stderr
    assert {path.name: path.read_text() for path in Path().iterdir()} == files


def test_import_accepts_non_utf8_file_name(cli):
    name = os.fsdecode(b"m\xe4t.csv")
    Path(name).write_text("x,y\n1,2\n")
    rfann.import_files(name, "a.h5")
    assert rfann.info("a.h5")["config"]["data"]["files"] == [name]
