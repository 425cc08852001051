"""Text options, whole numbers, constraints and complex inputs, from a config to predictions."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest

import rfann_cli as rfann
from rfann_cli.exporters.scalar_equations import ScalarEquations
from rfann_cli.io.artifacts import read_table
from rfann_cli.utils.errors import RfannError

GAINS = {"M4": 1.0, "M10": 3.0, "top metal": 2.0}
KRIGING = "model: kriging\n"
SOLVER = f"""
def solve(d, turns, metal, corner):
    assert corner == "tt"
    with open(__file__ + ".log", "a") as log:
        print(metal, file=log)
    return {{"y": {GAINS | {"AP": 5.0}}[metal] * turns + d}}
"""
CAMPAIGN = """
inputs:
  d: [1, 9]
  turns: {range: [1, 4], integer: true}
  metal: {values: [M4, M10, top metal]}
  corner: tt
constraints: [2 * turns < d]
outputs: [y]
sample: {count: 30}
generate: {function: "solve.py:solve"}
model: kriging
"""


def format_csv(columns):
    rows = zip(*columns.values(), strict=True)
    return "\n".join(",".join(map(str, row)) for row in [columns, *rows]) + "\n"


def parse_csv(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


def draw_coils(rng, count, metals=tuple(GAINS)):
    d, turns = rng.uniform(1, 9, count), rng.integers(1, 5, count)
    metal = np.resize(metals, count)
    y = np.array([GAINS[name] for name in metal]) * turns + d
    return {"d": d, "turns": turns, "metal": metal, "y": y}


def test_table_with_options_trains_and_predicts(cli, write_files, rng):
    write_files(
        {
            "a.csv": format_csv(draw_coils(rng, 60)),
            "b.csv": format_csv(draw_coils(rng, 6, ["top metal"])),
            "query.csv": "metal,turns,d\ntop metal,2,5\n M10 ,2.5,5\nM4,3,5\n",
            "typo.csv": "metal,turns,d\nM1O,2,5\n",
            "a.yaml": "data: a.csv\ninputs: [d, turns, metal]\noutputs: [y]\n"
            f"constraints: [2 * turns < d or metal != M4]\n{KRIGING}",
        }
    )
    cli("run a.yaml")
    rows = parse_csv(cli("predict runs/a/model.h5 query.csv"))
    assert [row["metal"] for row in rows] == ["top metal", "M10", "M4"]
    assert [row["in_range"] for row in rows] == ["1", "0", "0"]
    assert float(rows[0]["y"]) == pytest.approx(9, rel=0.02)
    assert "did you mean 'M10'" in cli("predict runs/a/model.h5 typo.csv", 1).output
    assert "not an option" in cli("predict a.yaml --at d=5 --at turns=2 --at metal=0", 2).output

    assert "M4, M10, top metal" in cli("info runs/a/model.h5").output
    cli("predict runs/a/model.h5 query.csv -o out.h5")
    assert parse_csv(cli("predict runs/a/model.h5 out.h5")) == rows

    model = rfann.load("runs/a/model.h5")
    assert model.predict(d=5, turns=2, metal=["M4", "M10"])["y"] == pytest.approx([7, 11], rel=0.02)
    assert list(model.derivatives(d=5, turns=2, metal="M4")) == ["dy_dd", "dy_dturns"]
    with pytest.raises(RfannError, match="'M7' is not an option"):
        model.predict(d=5, turns=2, metal="M7")
    with pytest.raises(RfannError, match="metal is text"):
        model.predict(d=5, turns=2, metal=4.0)

    # In b.csv the only option has the code 0, which is M4 for the model.
    cli("import b.csv -o b.h5")
    table = read_table(Path("b.h5"))
    assert model.predict_table(table)["y"] == pytest.approx(table["y"], rel=0.05)


def test_start_from_continues_on_a_subset_of_the_options(cli, write_files, rng):
    config = "inputs: [d, turns, metal]\noutputs: [y]\nmodel: {hidden: [6]}\n"
    write_files(
        {
            "a.csv": format_csv(draw_coils(rng, 90)),
            "b.csv": format_csv(draw_coils(rng, 30, ["M10", "top metal"])),
            "a.yaml": f"data: a.csv\n{config}train: {{max_epochs: 60}}",
            "b.yaml": f"data: b.csv\n{config}train: {{max_epochs: 2, start_from: runs/a/model.h5}}",
        }
    )
    cli("run a.yaml")
    cli("run b.yaml")
    y = rfann.load("runs/b/model.h5").predict(d=5, turns=2, metal=["M10", "top metal"])["y"]
    assert y == pytest.approx([11, 9], rel=0.08)


def test_campaign_obeys_constraints_and_reuses_results_with_a_new_option(cli, write_files):
    write_files({"solve.py": SOLVER, "a.yaml": CAMPAIGN})
    cli("run a.yaml")
    data = read_table(Path("runs/a/data.h5"))
    assert len(data) == 30
    assert (2 * data["turns"] < data["d"]).all()
    model = rfann.load("runs/a/model.h5")
    assert model.is_in_domain(d=[7, 5], turns=3, metal="M4").tolist() == [True, False]

    # AP sorts first, so every code changes.
    write_files({"a.yaml": CAMPAIGN.replace("[M4", "[AP, M4").replace("30", "40")})
    cli("generate a.yaml")
    data = read_table(Path("runs/a/data.h5"))
    gains = np.array([GAINS.get(name, 5) for name in data.get_text("metal")])
    assert data["y"] == pytest.approx(gains * data["turns"] + data["d"])
    assert len(Path("solve.py.log").read_text().splitlines()) < 45


def test_command_receives_options_as_literal_text(cli, write_files):
    write_files(
        {
            "a.yaml": "inputs: {w: [1, 2], metal: [M5, 'a; $b']}\noutputs: [y]\n"
            "sample: {count: 4}\n"
            "generate: {command: sh solve.sh, templates: solve.sh, result: out.csv}",
            "solve.sh": "name={metal}\nprintf 'y,length\\n%s,%s\\n' {w} ${#name} > out.csv\n",
        }
    )
    cli("generate a.yaml")
    data = read_table(Path("runs/a/data.h5"))
    assert data["length"].tolist() == list(map(len, data.get_text("metal")))
    assert set(data["length"]) == {2, 5}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("inputs: {d: , metal: {values: [M4, M10]}}", "'top metal' is not an option"),
        ("inputs: {d: {integer: true}}", "which this entry does not allow"),
        ("inputs: {d: , metal: M4}", "is fixed, but the data has metal = M10"),
        ("inputs: {d: , turns: 1}", "is fixed, but the data has turns = 2"),
        ("inputs: {d: , metal: [1, 2]}", "the data has text"),
        ("inputs: [d, turns]\nconstraints: [turn < d]", "did you mean 'turns'"),
        ("inputs: [d, turns]\nconstraints: [d < turns - 9]", "no row satisfies"),
        ("inputs: [d, metal]\nconstraints: [metal < d]", "metal holds text"),
        ("inputs: [d, turns]\nconstraints: [d + turns]", "not a condition"),
    ],
)
def test_config_that_contradicts_the_data_is_refused(cli, write_files, rng, settings, message):
    config = f"data: a.csv\noutputs: [y]\n{KRIGING}{settings}"
    write_files({"a.csv": format_csv(draw_coils(rng, 30)), "a.yaml": config})
    assert message in cli("run a.yaml", 2).output


def test_edited_input_is_checked_against_data_that_was_already_split(cli, write_files, rng):
    config = "data: a.csv\noutputs: [y]\ninputs: {d: , turns: %s}"
    write_files({"a.csv": format_csv(draw_coils(rng, 30)), "a.yaml": config % ""})
    cli("scale a.yaml")
    write_files({"a.yaml": config % "{values: [1, 2]}"})
    assert "the data has turns = 3" in cli("scale a.yaml", 2).output


def test_options_are_normalized_to_nfc_and_case_variants_are_reported(cli, write_files, rng):
    metal = np.resize(["m\u00e9tal", "me\u0301tal", "M5", "m5"], 30)
    table = format_csv({"d": rng.uniform(1, 9, 30), "metal": metal, "y": rng.uniform(size=30)})
    write_files({"a.csv": table, "a.yaml": "data: a.csv\ninputs: [d, metal]\noutputs: [y]"})
    assert "separate options 'M5' and 'm5'" in cli("split a.yaml").output
    assert len(read_table(Path("runs/a/data.h5")).options["metal"]) == 3


def test_key_whose_entries_are_commented_out_is_empty(cli, write_files, rng):
    config = "data: {files: a.csv, where: }\ninputs: [d]\noutputs: [y]\nderive:\nconstraints:\n"
    write_files({"a.csv": format_csv(draw_coils(rng, 30)), "a.yaml": config + "# - d < 5"})
    cli("generate a.yaml")
    assert len(read_table(Path("runs/a/data.h5"))) == 30


def test_circuit_equations_of_three_options_match_the_model(rng):
    d, metal = rng.uniform(1, 2, (18, 1)), np.resize(list(GAINS), (18, 1))
    freq = np.linspace(0, 5e9, 6)
    z = d * (np.vectorize(GAINS.get)(metal) + 2j * np.pi * freq * 1e-9)
    model = rfann.fit(
        {"d": d, "metal": metal, "freq": freq, "S11": (z - 50) / (z + 50)},
        inputs=["d", "metal", "freq"],
        outputs=["S"],
        model={"kind": "state-space", "rlc": True, "effort": 0.01},
    )
    equations = ScalarEquations(model.graph)  # as in SPICE and Verilog-A
    for code in range(3):
        values = equations.evaluate_variables([1.5, code])
        actual = [term.offset + term.gain * values[term.variable] for term in equations.outputs]
        assert actual == pytest.approx(model.graph.evaluate(np.array([[1.5], [code]])).ravel())


def test_fixed_input_matches_the_rows_that_where_selects(rng):
    model = rfann.fit(
        draw_coils(rng, 60),
        data={"where": "metal == M10"},
        inputs={"d": None, "turns": None, "metal": "M10"},
        outputs=["y"],
        model="kriging",
    )
    assert model.predict(d=5, turns=2)["y"] == pytest.approx(11, 0.01)


def test_integer_is_an_option_and_never_a_code(rng):
    d, metal = rng.uniform(1, 9, 30), np.resize(["1", "2", "AP"], 30)
    columns = {"d": d, "metal": metal, "y": d + 10 * (metal == "2")}
    model = rfann.fit(
        columns, data={"text": "metal"}, inputs=["d", "metal"], outputs=["y"], model="kriging"
    )
    assert model.predict(d=5, metal=[1, 2])["y"] == pytest.approx([5, 15], 0.01)
    with pytest.raises(RfannError, match="'0' is not an option"):
        model.predict(d=5, metal=0)


def test_constraint_with_a_plain_number_far_from_the_range_is_refused(cli, write_files):
    write_files({"a.yaml": "inputs: {w: [5 um, 20 um]}\noutputs: [y]\nconstraints: [w <= 10]"})
    assert "10 means 10 m, but w is 5 um to 20 um" in cli("sample a.yaml", 2).output


def test_import_and_init_take_exclude_where_and_text(cli, write_files):
    names = [f"em/w{w}_{supply}.s1p" for w in (1, 2, 3) for supply in ("1V8", "3V3")]
    write_files(dict.fromkeys(names, "# GHz S RI R 50\n1 0.1 0\n2 0.5 0.1\n3 0.4 0.2\n"))
    write_files({"em/old.s1p": "?"})
    options = "em --pattern w{w}_{supply}.s1p --exclude 'old*' --where 'freq < 3 GHz' --text supply"
    cli(f"import {options} -o a.h5")
    cli(f"init {options} -o a.yaml")
    cli("generate a.yaml")
    for table in map(read_table, [Path("a.h5"), Path("runs/a/data.h5")]):
        assert (len(table), table.options) == (12, {"supply": ("1V8", "3V3")})


def test_whole_numbers_are_inferred_unless_integer_is_false(cli, write_files, rng):
    write_files({"a.csv": format_csv(draw_coils(rng, 30))})
    for entry, is_outside in [("[1, 4]", True), ("{range: [1, 4], integer: false}", False)]:
        inputs = f"inputs: {{d: , turns: {entry}, metal: }}"
        write_files({"a.yaml": f"data: a.csv\noutputs: [y]\n{KRIGING}{inputs}"})
        cli("train a.yaml")
        model = rfann.load("runs/a/model.h5")
        assert model.outside(d=5, turns=2.5, metal="M4")["turns"] == is_outside


@pytest.mark.parametrize("inputs", ["[gamma]", "[gamma_re, gamma_im]", "[gamma_mag, gamma_deg]"])
def test_complex_input_has_no_seam_and_takes_either_form(cli, write_files, inputs):
    magnitude, phase = (
        axis.ravel() for axis in np.meshgrid([0.1, 0.3, 0.5, 0.7], np.arange(-165, 181, 30.0))
    )
    gamma = magnitude * np.exp(1j * np.radians(phase))
    columns = {"gamma_mag": magnitude, "gamma_deg": phase, "pout": 1 - abs(gamma + 0.3 - 0.2j) ** 2}
    write_files(
        {
            "a.csv": format_csv(columns),
            "a.yaml": f"data: a.csv\ninputs: {inputs}\noutputs: [pout]\n{KRIGING}",
            "polar.csv": "gamma_mag,gamma_deg\n0.4,180\n0.4,-180\n0.4,540\n",
            "cartesian.csv": "gamma_re,gamma_im\n-0.4,0\n",
        }
    )
    cli("run a.yaml")
    rows = parse_csv(cli("predict a.yaml polar.csv")) + parse_csv(
        cli("predict a.yaml cartesian.csv")
    )
    rows += parse_csv(cli("predict a.yaml --at gamma_mag=0.4 --at gamma_deg=180"))
    rows += parse_csv(cli("predict a.yaml --at gamma_re=-0.4 --at gamma_im=0"))
    assert {row["in_range"] for row in rows} == {"1"}
    values = [float(row["pout"]) for row in rows]
    assert values == pytest.approx([rfann.load("runs/a/model.h5").predict(gamma=-0.4)["pout"]] * 6)
    assert values[0] == pytest.approx(0.95, abs=0.005)


def test_split_keeps_one_load_in_one_subset(cli, write_files):
    magnitude, phase = (a.ravel() for a in np.meshgrid([0, 0.3, 0.6], np.arange(-180, 181, 45)))
    gamma = np.round(magnitude * np.exp(1j * np.radians(phase)), 9)
    columns = {"gamma_mag": magnitude, "gamma_deg": phase, "pout": gamma.real}
    config = "data: a.csv\ninputs: [gamma]\noutputs: [pout]\nsplit: {test: 0.4, validation: 0}"
    write_files({"a.csv": format_csv(columns), "a.yaml": config})
    cli("split a.yaml")
    subsets = read_table(Path("runs/a/split.h5")).subsets
    assert subsets.any()
    assert not np.isin(gamma[subsets > 0], gamma[subsets == 0]).any()


def test_adaptive_sampling_and_optimize_propose_designs_that_exist(cli, write_files):
    config = CAMPAIGN.replace("30", "20") + "adapt: {target_error: 1e-9, max_simulations: 24}"
    write_files({"solve.py": SOLVER, "a.yaml": config, "spec.yaml": "goals: [maximize y - 2 * d]"})
    cli("run a.yaml")
    data = read_table(Path("runs/a/data.h5"))
    assert len(data) == 24
    assert (2 * data["turns"] < data["d"]).all()
    design = json.loads(cli("optimize runs/a/model.h5 spec.yaml --json").stdout)["design"]
    assert design == {"d": pytest.approx(8, abs=0.01), "turns": 4, "metal": "M10"}
