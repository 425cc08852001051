"""Random networks are written in every format, read back, and corrupted."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rfann_cli.rf.ports import to_matrices
from rfann_cli.utils.errors import RfannError

BIASES = (-0.5, 0.25)
seeds = st.integers(0, 2**32)


def make_network(seed, port_count, point_count):
    """Return frequencies in GHz, and (biases, points, ports, ports) S-parameters."""
    rng = np.random.default_rng(seed)
    parts = rng.uniform(-0.9, 0.9, (2, len(BIASES), point_count, port_count, port_count))
    return np.cumsum(rng.integers(1, 9, point_count)) / 4, parts[0] + 1j * parts[1]


def format_pairs(values, form="RI", separator=" "):
    magnitude, angle = np.abs(values), np.angle(values, deg=True)
    forms = {
        "RI": (values.real, values.imag),
        "MA": (magnitude, angle),
        "DB": (20 * np.log10(magnitude), angle),
    }
    return separator.join(map(repr, np.stack(forms[form], -1).ravel().tolist()))


def list_entries(s):
    return [(row + 1, column + 1) for row, column in np.ndindex(s.shape[-2:])]


def write_touchstone_1(freq, s, form):
    lines = [f"# GHz S {form} R 50"]
    for f, matrix in zip(freq, s[0], strict=True):
        rows = [matrix.T.ravel()] if len(matrix) < 3 else matrix
        chunks = [
            format_pairs(row[index : index + 4], form)
            for row in rows
            for index in range(0, len(row), 4)
        ]
        lines += [f"{f} {chunks[0]}", *chunks[1:]]
    return f"a.s{s.shape[-1]}p", lines


def write_touchstone_2(freq, s, form):
    lines = ["[Version] 2.0", f"# MHz S {form}", f"[Number of Ports] {s.shape[-1]}"]
    lines += ["[Two-Port Data Order] 12_21"] * (s.shape[-1] == 2)
    lines += [f"[Number of Frequencies] {len(freq)}", "[Network Data]"]
    lines += [f"{f * 1000} {format_pairs(m, form)}" for f, m in zip(freq, s[0], strict=True)]
    return "a.ts", [*lines, "[End]"]


def format_rows(freq, matrices, separator=" "):
    return [
        f"{f * 1e9}{separator}{format_pairs(m, 'RI', separator)}"
        for f, m in zip(freq, matrices, strict=True)
    ]


def write_mdm(freq, s, _):
    lines = ["BEGIN_HEADER", "ICCAP_INPUTS", f"freq F LIST 1 {len(freq)}"]
    lines += ["vg V G GROUND SMU1 0.1 LIST 2 2 -0.5 0.25", "ICCAP_OUTPUTS", "S S G D GROUND NWA M"]
    lines += ["END_HEADER"]
    names = " ".join(f"R:S({i},{j}) I:S({i},{j})" for i, j in list_entries(s))
    for bias, matrices in zip(BIASES, s, strict=True):
        lines += ["BEGIN_DB", f"ICCAP_VAR vg {bias}", f"#freq {names}"]
        lines += [*format_rows(freq, matrices), "END_DB"]
    return "a.mdm", lines


def write_generic_mdif(freq, s, _):
    names, lines = " ".join(f"S[{i},{j}](complex)" for i, j in list_entries(s)), []
    for bias, matrices in zip(BIASES, s, strict=True):
        lines += [f"VAR vg(real) = {bias}", "BEGIN SP", f"% freq(real) {names}"]
        lines += [*format_rows(freq, matrices), "END"]
    return "a.mdf", lines


def write_acdata_mdif(freq, s, form):
    names, lines = " ".join(f"n{i}{j}x n{i}{j}y" for i, j in list_entries(s)), []
    for bias, matrices in zip(BIASES, s, strict=True):
        lines += [f"VAR vg = {bias}", "BEGIN ACDATA", f"# GHz S {form} R 50", f"%F {names}"]
        lines += [f"{f} {format_pairs(m, form)}" for f, m in zip(freq, matrices, strict=True)] + [
            "END"
        ]
    return "a.mdf", lines


def write_citi(freq, s, form):
    word = {"RI": "RI", "MA": "MAGANGLE", "DB": "DBANGLE"}[form]
    lines = ["CITIFILE A.01.00", "NAME N", "VAR vg MAG 2", f"VAR freq MAG {len(freq)}"]
    lines += [f"DATA S[{i},{j}] {word}" for i, j in list_entries(s)]
    for values in (BIASES, freq * 1e9):
        lines += ["VAR_LIST_BEGIN", *map(str, values), "VAR_LIST_END"]
    for i, j in list_entries(s):
        lines += [
            "BEGIN",
            *(format_pairs(z, form, ",") for z in s[..., i - 1, j - 1].ravel()),
            "END",
        ]
    return "a.cti", lines


def write_csv(freq, s, _):
    lines = ["vg,freq," + ",".join(f"S{i}{j}_re,S{i}{j}_im" for i, j in list_entries(s))]
    for bias, matrices in zip(BIASES, s, strict=True):
        lines += [f"{bias},{row}" for row in format_rows(freq, matrices, ",")]
    return "a.csv", lines


for_every_format = pytest.mark.parametrize(
    "write",
    [
        write_touchstone_1,
        write_touchstone_2,
        write_mdm,
        write_generic_mdif,
        write_acdata_mdif,
        write_citi,
        write_csv,
    ],
)


def get_row_set(table):
    return set(zip(*(table[name].tolist() for name in sorted(table.columns)), strict=True))


def corrupt_lines(lines, corruption, rng):
    index = rng.integers(len(lines))
    if corruption == "truncate":
        return lines[:index]
    if corruption == "drop line":
        return lines[:index] + lines[index + 1 :]
    if corruption == "repeat line":
        return lines[: index + 1] + lines[index:]
    index = rng.choice([n for n, line in enumerate(lines) if re.match(r"-?\d", line)])
    number = rng.choice(list(re.finditer(r"[^ ,]+", lines[index])))
    rest = "" if corruption == "cut line" else lines[index][number.end() :]
    new = {"cut line": "", "add number": f"{number[0]} 0.5"}.get(corruption, corruption)
    return [*lines[:index], lines[index][: number.start()] + new + rest, *lines[index + 1 :]]


CORRUPTIONS = ["truncate", "drop line", "repeat line", "cut line", "add number"]
CORRUPTIONS += ["", "nan", "1e999", "1.2.3", "0x10", "1_0", "--1", "\0"]


@for_every_format
@settings(max_examples=15)
@given(seeds, st.integers(1, 6), st.integers(1, 5), st.sampled_from(["RI", "MA", "DB"]))
def test_written_network_reads_back(read_text, write, seed, port_count, point_count, form):
    freq, s = make_network(seed, port_count, point_count)
    name, lines = write(freq, s, form)
    table = read_text(name, "\n".join(lines) + "\n")
    expected = s if "vg" in table else s[:1]
    np.testing.assert_allclose(to_matrices(table), np.concatenate(expected), atol=1e-13)
    assert table["freq"].tolist() == (freq * 1e9).tolist() * len(expected)
    if "vg" in table:
        assert table["vg"].tolist() == np.repeat(BIASES, point_count).tolist()


@for_every_format
def test_long_file_parses_exactly_and_reports_error_line(read_text, write):
    freq, s = make_network(0, 2, 700)
    name, lines = write(freq, s, "RI")
    assert (to_matrices(read_text(name, "\r\n".join(lines)))[:700] == s[0]).all()
    lines[-3] = lines[-3].replace(".", ".x", 1)
    with pytest.raises(RfannError, match=f"line {len(lines) - 2}: .*not a number"):
        read_text(name, "\n".join(lines))


@for_every_format
@settings(max_examples=120)
@given(seeds, st.integers(1, 4), st.sampled_from(CORRUPTIONS))
def test_corruption_raises_or_changes_no_value(read_text, write, seed, port_count, corruption):
    name, lines = write(*make_network(seed, port_count, 3), "RI")
    original = read_text(name, "\n".join(lines) + "\n")
    try:
        table = read_text(
            name, "\n".join(corrupt_lines(lines, corruption, np.random.default_rng(seed))) + "\n"
        )
    except RfannError as error:
        assert name in str(error)  # noqa: PT017
        return
    assert sorted(table.columns) == sorted(original.columns)
    assert get_row_set(table) <= get_row_set(original)
    if write in (
        write_touchstone_2,
        write_mdm,
        write_citi,
    ):  # these declare how many rows they hold
        assert len(table) == len(original)


@for_every_format
@settings(max_examples=100)
@given(seeds, st.lists(st.text('0123456789 \t\n.,;-+e#![]()%="jSR\0é', max_size=4), max_size=3))
def test_random_edit_gives_a_table_or_rfann_error(read_text, write, seed, edits):
    name, lines = write(*make_network(seed, 2, 2), "MA")
    text, rng = "\n".join(lines), np.random.default_rng(seed)
    for edit in edits:
        index = int(len(text) * rng.random() ** 2)
        text = text[:index] + edit + text[index + rng.integers(4) :]
    try:
        assert len(read_text(name, text))
    except RfannError as error:
        assert name in str(error)  # noqa: PT017
