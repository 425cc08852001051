"""An invalid spec is reported with its line, its key and the offending value."""

import re
from pathlib import Path

import pytest

import rfann_cli as rfann


@pytest.mark.parametrize(
    ("spec", "pattern"),
    [
        ("goals:\n  - sum < 1\n  - make it good", "line 3: goals.1: 'make it good'"),
        ("goals:\n  - |S11| < -20 dB", "quotes"),
        ("goals: sum below 1,5", "condition ',5'"),
        ("goals: sum above 1e999", "1e999.*finite"),
        ("goals: []", "goals: .*at least one"),
        ("goals: radius < 1", "'radius2'"),
        ("goals: S11 below -20", "negative.*dB"),
        ("goals: return loss above -10 dB", "return_loss .*positive.*S11"),
        ("goals: S11 below 270 deg", "270 deg.*180 deg"),
        ("goals: S11 below 3 V", "V, but S11_mag .* ratio"),
        ("goals: S11 < -9 dB at 3 GHz", "freq = 3 GHz.*500 MHz to 2 GHz"),
        ("goals: S11 < -9 dB at 1 V", "'at freq = "),
        ("goals: S11 < -9 dB at 1 GHz and 2 GHz", "freq .*two conditions"),
        ("goals: sum < 1\ndesign:\n  c: 1", "line 3: design.c: .*'c'"),
        ("goals: sum < 1\nvary: {a: [0, 3]}", "line 2: vary.a: a = 3 .*-2 to 2"),
        ("goals: sum < 1\nvary: {a: 1}", "vary.a: .*`design`"),
        ("goal: sum < 1", "'goals'"),
    ],
)
def test_optimize_reports_invalid_spec(cli, exact_model, spec, pattern):
    Path("spec.yaml").write_text(spec)
    assert re.search(pattern, cli(f"optimize {exact_model} spec.yaml", status=2).stderr)


@pytest.mark.parametrize(
    ("spec", "pattern"),
    [
        ("goals: sum < 1", "tolerances: .*at least one"),
        ("goals: maximise sum\ntolerances: {a: 1%}", "goals: .*limit"),
        ("goals: sum < 1\ntolerances: {a: 10}", "line 2: tolerances.a: 10 .*training range"),
        ("goals: sum < 1\ntolerances: {freq: 1%}", "tolerances.freq: .*design variable"),
    ],
)
def test_yield_reports_invalid_spec(cli, exact_model, spec, pattern):
    Path("spec.yaml").write_text(spec)
    assert re.search(pattern, cli(f"yield {exact_model} spec.yaml", status=2).stderr)


@pytest.mark.parametrize(
    "entries",
    [
        {"design": {"a": "1.5 mm"}},
        {"vary": {"a": ["1 mm", "2 mm"]}},
        {"tolerances": {"a": "10 um"}},
        {"goals": ["sum below 1 nH"]},
        {"goals": ["sum below 50%"]},
        {"goals": ["sum below 1 at a = 1 mm"]},
    ],
)
def test_unit_on_unitless_column_is_rejected(exact_model, entries):
    spec = {"goals": ["sum below 1"], "tolerances": {"b": 0.1}} | entries
    with pytest.raises(rfann.RfannError, match=r"data\.units"):
        rfann.estimate_yield(exact_model, spec)
