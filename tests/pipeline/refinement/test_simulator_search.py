"""`rfann optimize CONFIG` from nothing. The solvers are closed forms, called in this process."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import yaml

import rfann_cli as rfann
from rfann_cli.graph import Graph, concat
from rfann_cli.models.scaling import Column
from rfann_cli.sources import COMPONENTS

ROOT = Path(__file__).parents[3]
TARGET = {"goals": ["y between 1.495 and 1.505", "z between 0.295 and 0.305"]}
pytestmark = pytest.mark.usefixtures("write_files")  # which changes to an empty directory


def compute_surface(a, b):
    return {"y": np.exp(a * b) + 0.1 * a, "z": a * a - b / 2 + 0.1}


def read_calls():
    return Path("calls.txt").read_text().splitlines()


def build_config(solve=compute_surface, inputs=None, **sections):
    """Return a config whose solver logs each call."""
    log_path = str(Path("calls.txt").resolve())

    def log_and_solve(**values):
        with Path(log_path).open("a") as file:
            file.write(f"{values}\n")
        return solve(**values)

    generate = {"function": log_and_solve} | sections.pop("generate", {})
    inputs = inputs or {"a": [0, 1], "b": [0, 1]}
    return {"inputs": inputs, "outputs": ["y"], "generate": generate, **sections}


def assert_on_target(design):
    assert compute_surface(**design) == pytest.approx({"y": 1.5, "z": 0.3}, abs=0.005)


def test_search_stops_at_the_first_confirmed_design_and_reports_each_run(caplog):
    result = rfann.optimize(build_config(), TARGET)
    assert_on_target(result["design"])
    assert (result["confirmed"], result["stop"]) == (True, "met")
    assert len(read_calls()) == result["simulations"] <= 10
    assert [run["met"] for run in result["history"]] == [False] * (len(read_calls()) - 1) + [True]
    assert len(re.findall(r"Run \d+: margins .*best", caplog.text)) == result["simulations"]


def test_interrupted_search_resumes_with_the_same_runs():
    expected = rfann.optimize(build_config(), TARGET, folder="whole")
    expected_calls, flag_path = read_calls(), str(Path("interrupt").resolve())
    Path("calls.txt").unlink()

    def solve_or_interrupt(a, b):
        if Path(flag_path).exists():
            raise KeyboardInterrupt
        return compute_surface(a, b)

    config = build_config(solve_or_interrupt)
    result = rfann.optimize(config, TARGET | {"max_simulations": 3})
    assert (result["met"], result["stop"], len(read_calls())) == (False, "budget", 3)
    Path(flag_path).touch()
    with pytest.raises(KeyboardInterrupt):
        rfann.optimize(config, TARGET)
    Path(flag_path).unlink()
    assert rfann.optimize(config, TARGET) == expected == rfann.optimize(config, TARGET)
    assert read_calls() == [*expected_calls[:4], *expected_calls[3:]]


def test_new_goals_reuse_results_but_a_new_solver_does_not():
    rfann.optimize(build_config(), TARGET)
    assert rfann.optimize(build_config(), {"goals": ["y above 1.4"]})["simulations"] == 0
    Path("calls.txt").unlink()
    config = build_config(lambda a, b: compute_surface(b, a))
    assert rfann.optimize(config, TARGET | {"max_simulations": 2})["simulations"] == 2
    assert len(read_calls()) == 2


def test_search_leaves_a_region_in_which_the_solver_fails():
    def solve_or_fail(a, b):
        if a + b < 1.1:
            raise ValueError("the mesh failed")
        return compute_surface(a, b)

    result = rfann.optimize(build_config(solve_or_fail), TARGET)
    assert_on_target(result["design"])
    assert result["history"][0]["failed"]
    assert len(set(read_calls())) == len(read_calls()) == result["simulations"]


def test_search_stops_early_if_every_run_fails():
    with pytest.raises(rfann.RfannError, match="first 5 designs all failed"):
        rfann.optimize(build_config(lambda a, b: 1 / 0), TARGET)


def test_optimum_has_discrete_values_and_obeys_constraints():
    def solve(w, n, metal):
        return {"y": w * n * {"M4": 0.5, "M5": 1, "M6": 0.8}[metal] - 0.3 * (n - 3.4) ** 2}

    inputs = {"w": [0, 1], "n": {"range": [1, 6], "integer": True}, "metal": ["M4", "M5", "M6"]}
    config = build_config(solve, inputs, constraints=["w * (n + 1) <= 3"])
    result = rfann.optimize(config, {"goals": ["maximise y"]})
    assert result["design"] == {"w": pytest.approx(0.6, abs=0.01), "n": 4, "metal": "M5"}
    assert result["stop"] == "converged"
    for design in (run["design"] for run in result["history"]):
        assert design["n"] % 1 == 0
        assert design["w"] * (design["n"] + 1) <= 3


@pytest.mark.parametrize("vary", [{}, {"vary": {"b": [0.1, 0.3]}}])
def test_spec_that_violates_a_constraint_is_refused(vary):
    config = build_config(constraints=["a < b"])
    with pytest.raises(rfann.RfannError, match="satisfies a < b"):
        rfann.optimize(config, TARGET | {"design": {"a": 0.8, "b": 0.2}} | vary)


def test_goal_over_an_unswept_input_is_simulated_at_both_ends():
    inputs = {"a": [0, 1], "temp": [-40, 125]}
    config = build_config(lambda a, temp: {"y": a * a + temp / 1000}, inputs)
    result = rfann.optimize(config, {"goals": ["y between 0.45 and 0.58 for temp from -40 to 85"]})
    assert 0.49 <= result["design"]["a"] ** 2 <= 0.495
    assert len(read_calls()) == result["simulations"] == 2 * len(result["history"])


def test_batches_hold_distinct_designs():
    result = rfann.optimize(build_config(), TARGET | {"batch": 4})
    assert_on_target(result["design"])
    assert len(set(read_calls())) == result["simulations"] in (8, 12, 16)


@pytest.mark.parametrize(("offset", "max_run_count"), [(0.03, 3), (None, 12)])
def test_coarse_source_saves_fine_runs_unless_it_misleads(offset, max_run_count):
    def solve_coarse(a, b):
        return compute_surface(a + offset, b) if offset else compute_surface(1 - b, a)

    config = build_config(generate={"coarse": {"function": solve_coarse, "cost": "2%"}})
    result = rfann.optimize(config, TARGET)
    assert_on_target(result["design"])
    assert len(read_calls()) == result["simulations"] <= max_run_count
    assert result["coarse_simulations"] > 2


def test_earlier_model_serves_as_coarse_source():
    columns = [Column(name=name, low=0, high=1) for name in "abyz"]
    graph = Graph.trace(
        lambda x: concat([(x[0] * x[1]).apply("exp") + 0.1, x[0] * x[0] - x[1] / 2]), 2
    )
    rfann.Model(inputs=columns[:2], outputs=columns[2:], graph=graph).save("old.h5")
    result = rfann.optimize(build_config(generate={"coarse": {"model": "old.h5"}}), TARGET)
    assert_on_target(result["design"])
    assert len(read_calls()) <= 4


def test_user_can_run_the_solver():
    config = {"data": "results/*.csv", "inputs": {"a": [0, 1], "b": [0, 1]}, "outputs": ["y"]}
    spec = TARGET | {"max_simulations": 12}
    Path("results").mkdir()
    while (result := rfann.optimize(config, spec))["stop"] == "proposed":
        proposal = Path(result["proposal"]).read_text()
        assert Path(rfann.optimize(config, spec)["proposal"]).read_text() == proposal
        a, b = np.loadtxt(result["proposal"], delimiter=",", skiprows=1, ndmin=2).T.round(3)
        rows = np.transpose([a, b, *compute_surface(a, b).values()])
        path = f"results/{result['simulations']}.csv"
        np.savetxt(path, rows, delimiter=",", header="a,b,y,z", comments="")
    assert_on_target(result["design"])
    assert not list(Path().rglob("next-designs.csv"))


def test_front_of_simulated_designs_matches_closed_form():
    config = build_config(lambda a, b: {"y": a + (b - 0.3) ** 2, "z": 1 - a * a})
    spec = {"goals": ["minimise y", "minimise z"], "front_points": 3}
    result = rfann.optimize(config, spec, pareto=True, plot="front.svg")
    y, z = np.transpose([[goal["value"] for goal in each["goals"]] for each in result["front"]])
    # This front is concave, so a weighted sum would find only its ends.
    for level in (1, 0.5, 0):
        assert y[z <= level + 0.02].min() < (1 - level) ** 0.5 + 0.05
    assert (np.diff(y) > 0).all()
    assert (np.diff(z) < 0).all()
    assert "<svg" in Path("front.svg").read_text()


def test_guide_example_meets_its_goals_on_the_component(cli):
    guide = (ROOT / "docs/guide/meeting-a-spec.md").read_text()
    for block, name in re.findall(r"(?s)```yaml\n(# (\S+)\n.*?)```", guide):
        Path(name).write_text(block)
    assert "confirms" in cli("optimize coil.yaml goals.yaml").stdout
    design = json.loads(cli("optimize coil.yaml goals.yaml --json").stdout)["design"]
    s = COMPONENTS["spiral"](**design, freq=np.array([2.5e9]))
    matrix = np.reshape([s[name] for name in ("S11", "S12", "S21", "S22")], (2, 2))
    y11 = np.linalg.solve(np.eye(2) + matrix, np.eye(2) - matrix)[0, 0] / 50
    assert (1 / y11).imag / (2 * np.pi * 2.5e9) == pytest.approx(3e-9, rel=0.02)
    cli("report coil.yaml")
    assert "Search for a design" in Path("runs/coil/report.html").read_text()
    assert not Path("runs/coil/samples.h5").exists()


@pytest.mark.parametrize(
    ("generate", "goal", "message"),
    [
        ({}, "S21 above -1 dB at 9 GHz", r"spec.yaml, line 1: goals: .*outside the .*range"),
        ({}, "S31 above -1 dB at 2 GHz", r"spec.yaml, line 1: goals: .*S31"),
        ({"coarse": {"cost": "5%"}}, "maximise S21", r"generate.coarse: give either"),
        ({"coarse": {"command": "solve"}}, "maximise S21", r"generate.coarse: result"),
    ],
)
def test_invalid_setting_is_named(cli, generate, goal, message):
    inputs = {"center": ["2 GHz", "3 GHz"], "freq": {"range": ["1 GHz", "4 GHz"], "sweep": 9}}
    config = {"inputs": inputs, "outputs": ["S"], "generate": {"component": "filter"} | generate}
    Path("a.yaml").write_text(yaml.safe_dump(config))
    Path("spec.yaml").write_text(f"goals: [{goal}]")
    assert re.search(message, cli("optimize a.yaml spec.yaml", status=2).output)
