from pathlib import Path

import numpy as np
import pytest
from sample_tables import FREQUENCIES, build_grid, build_table

import rfann_cli as rfann
from rfann_cli.data.table import Subset
from rfann_cli.io import artifacts


def write_csv(header, rows):
    np.savetxt("d.csv", rows, delimiter=",", header=header, comments="", fmt="%.10g")


def test_close_designs_with_different_outputs_keep_their_values(write_config):
    w = np.add.outer([1, 2, 3], np.linspace(0, 0.004, 8)).ravel()
    write_csv("w,y", np.c_[w, 250 * (w % 1)])
    table = artifacts.read_table(rfann.split(write_config("d.csv", "w", "y")))
    assert table["w"] == pytest.approx(w, abs=1e-9)


def test_split_and_model_agree_on_noisy_designs(write_config):
    rng = np.random.default_rng(0)
    designs = rng.uniform(1, 2, (20, 2))
    table, index = build_table("w l u v", designs, lambda: build_grid(range(3), range(3)))
    table = table.assign({"l": table["l"] + 1e-5 * rng.normal(size=len(table))})
    write_csv("w,l,u,v,y", np.c_[table.to_matrix("wluv").T, table.to_matrix("wluv").sum(axis=0)])
    assert rfann.test(write_config("d.csv", "w, l, u, v", "y"))["designs"] == 3
    subsets = artifacts.read_table(Path("runs/c/split.h5")).get_subsets()
    assert len(set(zip(index, subsets, strict=True))) == 20
    seen_design_count = len(set(index[subsets != Subset.TEST]))
    assert (
        len(rfann.load("runs/c/model.h5").training_info.design_digests) == seen_design_count == 17
    )


@pytest.mark.parametrize("design_count", [2, 3, 9])
def test_few_designs_give_an_unproven_verdict(write_config, design_count):
    rows = np.array(build_grid(range(design_count), range(20)), float)
    write_csv("a,x,y", np.c_[rows, rows.sum(axis=1)])
    config = write_config("d.csv", "a, x", "y", "test: {max_average_error: 50%}")
    assert rfann.test(config)["verdict"] == "unproven"


@pytest.mark.parametrize(
    ("header", "extra", "expected"),
    [
        ("w [mm],l [mm],s [mm]", "", ()),
        ("a,b,c", "", ()),
        ("w [mm],l [mm],id [um]", "", ()),
        ("w [mm],drive [dBm],supply [V]", "", ("drive", "supply")),
        ("w,vgs,lo [GHz]", "", ("vgs", "lo")),
        ("tune [V],supply [V],freq [GHz]", "", ("freq",)),
        ("a,b,c", "split: {sweep_inputs: [b]}", ("b",)),
        ("w [mm],l [mm],supply [V]", "split: {sweep_inputs: []}", ()),
        ("w [mm],l [mm],s [mm]", "split: {by: [w]}", ()),
    ],
)
def test_operating_conditions_follow_units_and_declarations(write_config, header, extra, expected):
    rows = np.array(build_grid(*[np.linspace(1, 2, 4)] * 3))
    write_csv(f"{header},y", np.c_[rows, rows.sum(axis=1)])
    inputs = ", ".join(label.split()[0] for label in header.split(","))
    assert rfann.load(rfann.train(write_config("d.csv", inputs, "y", extra))).swept == expected


def test_unknown_sweep_input_is_refused(cli, write_config):
    write_csv("w,y", [(1, 1), (2, 4), (3, 9)])
    config = write_config("d.csv", "w", "y", "split: {sweep_inputs: [x]}")
    assert "split.sweep_inputs: no input 'x'" in cli(["split", config], status=2).stderr


@pytest.mark.parametrize("rows", [[(1, 2)], [(1, 2), (2, 3)], [(1, 2)] * 5])
def test_too_few_points_are_refused(cli, write_config, rows):
    write_csv("x,y", rows)
    assert "at least 3" in cli(["run", write_config("d.csv", "x", "y")], status=1).stderr


def test_no_held_out_error_is_reported_without_held_out_designs(write_config):
    rows = np.array(build_grid(range(2), FREQUENCIES))
    write_csv("w,freq,y", np.c_[rows, rows[:, 0] + rows[:, 1] / 5e9])
    overrides = ["model={kind: auto, effort: 0.01, members: 2}"]
    assert "held_out_error" not in rfann.test(
        write_config("d.csv", "w, freq", "y"), overrides=overrides
    )
    assert "%" not in rfann.load("runs/c/model.h5").training_info.selection_summary
