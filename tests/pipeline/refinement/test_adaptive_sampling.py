import json
from pathlib import Path

import numpy as np
import pytest

import rfann_cli as rfann
from rfann_cli.data.table import Subset, Table
from rfann_cli.graph import Graph
from rfann_cli.io import artifacts
from rfann_cli.models.scaling import Column
from rfann_cli.pipeline.added_designs import is_added
from rfann_cli.pipeline.refinement import adaptive_sampling, run_extension
from rfann_cli.sampling import Input
from rfann_cli.sampling.adaptive import AdaptiveSampler

SIMULATOR_SOURCE = """\
import numpy as np

def solve(a, b):
    with open({calls!r}, "a") as calls:
        calls.write(f"{{a!r}} {{b!r}}\\n")
    if {failure_condition}:
        raise ValueError("no convergence")
    return {{"y": a + np.exp(-30 * ((a - 0.7) ** 2 + (b - 0.3) ** 2))}}
"""


@pytest.fixture
def create_config(cli, tmp_path):
    """A factory of a config whose simulator has one sharp peak, and of its call log's reader."""

    def create(failure_condition="False", **sections):
        calls = tmp_path / "calls.txt"
        Path("peak.py").write_text(
            SIMULATOR_SOURCE.format(calls=str(calls), failure_condition=failure_condition)
        )
        config = {
            "inputs": {"a": [0, 1], "b": [0, 1]},
            "outputs": ["y"],
            "sample": {"count": 20},
            "generate": {"function": "peak.py:solve", "parallel": 1},
            "model": {"kind": "mlp", "hidden": [8]},
            "train": {"max_epochs": 150},
        }
        return config | sections, lambda: calls.read_text().splitlines()

    return create


RUN_DIRECTORY = Path("runs/config")


ENSEMBLE = {"kind": "auto", "hidden": [6, 6], "members": 4, "effort": 0.006}


BUDGET = {"target_error": "0.001%", "max_simulations": 32, "batch": 6}


def read_designs(subset, directory=RUN_DIRECTORY):
    return (
        artifacts.read_table(directory / "split.h5")
        .select_subsets(subset)
        .to_matrix("ab")
        .T.tolist()
    )


def test_budget_is_used_once_and_the_test_set_is_unchanged(create_config):
    config, list_calls = create_config(split={"test": 0.2})
    rfann.split(config)
    before = read_designs(Subset.TEST)
    for _ in range(2):
        results = rfann.run(config | {"adapt": BUDGET})["adaptive"]
    assert read_designs(Subset.TEST) == before
    assert results["stop"] == "budget"
    assert len(set(list_calls())) == len(list_calls()) == 32
    assert results["simulations"] == 32


def test_loop_stops_at_a_target_that_the_test_set_meets(create_config):
    config, _ = create_config(sample={"count": 30, "test_count": 30}, model=ENSEMBLE, train={})
    config["adapt"] = {"target_error": "8%", "max_simulations": 200}
    results = rfann.run(config)
    assert results["adaptive"]["stop"] == "target"
    assert results["adaptive"]["simulations"] < 100
    assert results["worst_error"] < 0.08
    assert rfann.run(config) == results


@pytest.mark.parametrize(
    "target", [(run_extension, "simulate_designs"), (adaptive_sampling, "_compute_max_error")]
)
def test_interrupted_run_gives_the_same_result(create_config, monkeypatch, target):
    config, list_calls = create_config(adapt=BUDGET)
    step = getattr(*target)

    def call_and_interrupt(*arguments):
        step(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(*target, call_and_interrupt)
        with pytest.raises(KeyboardInterrupt):
            rfann.run(config)
    resumed = rfann.run(config)
    assert len(set(list_calls())) == len(list_calls())
    assert resumed == rfann.run(config, folder="uninterrupted")
    assert read_designs(Subset.TRAINING) == read_designs(Subset.TRAINING, Path("uninterrupted"))


def test_failed_designs_count_and_are_not_retried(create_config):
    config, list_calls = create_config(failure_condition="b > 0.9", adapt=BUDGET, split={"test": 0})
    rfann.run(config)
    assert len(set(list_calls())) == len(list_calls()) == 32
    failed = sum(float(call.split()[1]) > 0.9 for call in list_calls())
    assert (RUN_DIRECTORY / "failed.txt").read_text().count("no convergence") == failed > 0


def test_discrete_space_is_exhausted_and_a_narrower_range_drops_added_designs(create_config):
    inputs = {"a": {"range": [0, 3], "integer": True}, "b": {"values": [0.1, 0.3, 0.8]}}
    config, list_calls = create_config(
        inputs=inputs, sample={"count": 6}, adapt=BUDGET, split={"test": 0}
    )
    assert rfann.run(config)["adaptive"]["simulations"] == len(list_calls()) == 12
    inputs["b"] = {"values": [0.1, 0.8]}
    assert set(artifacts.read_table(rfann.generate(config))["b"]) == {0.1, 0.8}


def test_without_a_simulator_designs_are_proposed_and_their_results_read(cli):
    def write_measurements(name, points):
        rows = np.column_stack([points, np.tanh(8 * (points[:, 0] - points[:, 1]))])
        np.savetxt(name, rows, "%.3f", ",", header="A,B,y", comments="")

    write_measurements("first.csv", np.random.default_rng(0).random((24, 2)))
    Path("config.yaml").write_text(
        "data: '*.csv'\ninputs: [a, b]\noutputs: [y]\nmodel: {hidden: 3}\n"
        "train: {max_epochs: 40}\nadapt: {target_error: 0.001%, max_simulations: 30, batch: 6}"
    )
    proposal = Path(json.loads(cli("run config.yaml --json").stdout)["adaptive"]["proposal"])
    first, test_designs = proposal.read_text(), read_designs(Subset.TEST)
    assert "model.h5 is up to date" in cli("run config.yaml").stderr
    assert proposal.read_text() == first

    proposal.write_text(filled_in := first.replace("\n", ",1\n"))
    assert "has been edited" in cli("run config.yaml", status=1).stderr
    assert proposal.read_text() == filled_in
    proposal.write_text(first)

    write_measurements("second.csv", np.loadtxt(proposal, delimiter=",", skiprows=1))
    results = json.loads(cli("run config.yaml --json").stdout)["adaptive"]
    assert (results["stop"], results["simulations"], proposal.exists()) == ("budget", 30, False)
    assert results["estimated_error"] > 0
    assert read_designs(Subset.TEST) == test_designs
    assert (
        is_added(
            artifacts.read_table(RUN_DIRECTORY / "split.h5").select_subsets(Subset.TRAINING)
        ).sum()
        == 6
    )


def propose_designs(failed=(), test_points=(), half_width=None):
    """Return four designs for a model whose curvature is largest near a = 1."""
    model = rfann.Model(
        inputs=[Column(name="a", low=0, high=1)],
        outputs=[Column(name="y", low=1, high=20)],
        graph=Graph.trace(lambda x: (x * 3).apply("exp"), 1),
        spread=half_width,
    )
    training_points, failed = np.linspace(0, 0.8, 5), np.reshape(failed, (-1, 1))
    sampler = AdaptiveSampler(
        model, {"a": Input(range=(0, 1))}, Table({"a": training_points}), failed
    )
    attempted = np.r_[training_points, failed.ravel(), test_points][:, None]
    return sampler.propose_designs(attempted, 4, np.random.default_rng(0)).ravel().tolist()


def test_test_designs_do_not_affect_the_proposal():
    assert propose_designs(test_points=[0.98765, 0.69876]) == propose_designs()


def test_constant_interval_does_not_affect_the_proposal():
    assert propose_designs(half_width=Graph.trace(lambda x: x * 0 + 0.1, 1)) == propose_designs()


def test_designs_near_a_failure_are_proposed_last():
    assert propose_designs()[0] == 1
    assert propose_designs(failed=[0.9])[0] < 0.85
