"""The Python interface gives the same results as the commands, with no file of the user's."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
import pytest
import skrf
import yaml
from skrf.networkSet import NetworkSet

import rfann_cli as rfann
from rfann_cli.pipeline.commands import whole_run

QUICK = {"model": {"hidden": [4]}, "train": {"max_epochs": 30}, "threads": 1}
COLUMNS = {"inputs": ["w"], "outputs": ["y"]}
W = np.linspace(1e-3, 2e-3, 40)
DATA = {"w": W, "y": np.sin(2000 * W)}
FREQ = np.linspace(1e9, 5e9, 9)


def build_network(resistance, z0=50, freq=FREQ):
    """Return a T network of resistors and a capacitor, whose Z matrix is independent of `z0`."""
    shunt = 30 + 1 / (2j * np.pi * freq * 2e-12)
    z = shunt[:, None, None] + np.diag([resistance, 10])
    return skrf.Network(f=freq, z=z, z0=z0, params={"r": resistance})


@pytest.fixture(scope="module")
def model():
    networks = [build_network(resistance) for resistance in np.linspace(10, 60, 12)]
    return rfann.fit(networks, inputs=["r", "freq"], outputs=["S"], model="kriging", threads=1)


@pytest.fixture
def list_new_files(tmp_path, monkeypatch):
    """List what is left in the working directory and the temporary directory."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return lambda: list(tmp_path.iterdir())


def test_fit_equals_the_command_line_and_leaves_no_file(cli, list_new_files):
    fitted = rfann.fit(DATA, **COLUMNS, **QUICK, seed=3)
    assert not list_new_files()
    pd.DataFrame(DATA).to_csv("data.csv", index=False)
    config = {"data": "data.csv", **COLUMNS, **QUICK, "seed": 3}
    del config["threads"]
    Path("a.yaml").write_text(yaml.safe_dump(config))
    cli("run a.yaml --threads 1")
    expected = rfann.load("runs/a/model.h5")
    np.testing.assert_array_equal(fitted.predict(w=W)["y"], expected.predict({"w": W})["y"])
    assert fitted.test_results == expected.test_results == rfann.test("a.yaml")


@pytest.mark.parametrize(
    "data",
    [
        {"w": list(W), "y": tuple(DATA["y"])},
        pd.DataFrame(DATA),
        pd.DataFrame(DATA).set_index("w"),
        pd.DataFrame(DATA).convert_dtypes(),
        pd.DataFrame(DATA).astype(object),
        pd.DataFrame(DATA).to_records(index=False),
        pyarrow.table(DATA),
        [pd.DataFrame(DATA)[:7], pd.DataFrame(DATA)[7:]],
    ],
)
def test_every_kind_of_table_gives_the_same_columns(data):
    table = rfann.import_files(data)
    assert {name: table[name].tolist() for name in table.columns} == {
        name: values.tolist() for name, values in DATA.items()
    }


def test_headings_and_data_keys_mean_the_same_as_in_a_file():
    frame = pd.DataFrame({"w": [1, 2], "Freq [GHz]": [1, 2], "S21": [1j, 0.5]})
    table = rfann.import_files(frame, units={"w": "mm"})
    assert (table["w"].tolist(), table["freq"].tolist()) == ([1e-3, 2e-3], [1e9, 2e9])
    assert table.get_complex("S21").tolist() == [1j, 0.5]


def test_text_is_an_option_unless_it_is_a_quantity():
    metal = np.resize(["M5", "M6"], len(W))
    frame = pd.DataFrame({"metal": metal, "w": [f"{1e3 * w} mm" for w in W]})
    frame["y"] = DATA["y"] + (metal == "M6")
    fitted = rfann.fit(frame, inputs=["metal", "w"], outputs="y", model="kriging", threads=1)
    predicted = fitted.predict(metal=["M5", "M6"], w=1.5e-3)["y"]
    np.testing.assert_allclose(predicted, [np.sin(3), np.sin(3) + 1], atol=0.01)
    assert "M5 or M6" in repr(fitted)


def test_arrays_broadcast_and_equal_the_networks_that_they_came_from():
    networks = [build_network(resistance) for resistance in (20, 10, 30)]
    for network, metal in zip(networks, "aba", strict=True):
        network.params["metal"] = metal
    s = np.array([networks[index].s for index in (1, 0, 2)])
    arrays = {"r": [[10], [20], [30]], "metal": [["b"], ["a"], ["a"]], "freq": FREQ, "S": s}
    expected, table = rfann.import_files(networks), rfann.import_files(arrays)
    np.testing.assert_equal(table.columns, expected.columns)
    assert table.options == expected.options == {"metal": ("a", "b")}


def test_plain_array_has_the_inputs_and_then_the_outputs_and_test_tables_are_held_out():
    array = np.column_stack([W, DATA["y"]])
    fitted = rfann.fit(array[:30], data={"test_tables": array[30:]}, **COLUMNS, **QUICK)
    assert fitted.test_results["rows"] == 10
    assert fitted.inputs[0].high <= W[29]


@pytest.mark.parametrize("waves", ["power", "pseudo", "traveling"])
def test_networks_are_renormalized_with_their_own_wave_definition(waves):
    network = build_network(20)
    network.renormalize([30 + 20j, 75 - 5j], s_def=waves)
    table = rfann.import_files(NetworkSet([network]))
    np.testing.assert_allclose(table.get_complex("S21"), build_network(20).s[:, 1, 0], atol=1e-9)
    assert table["r"].tolist() == [20] * len(FREQ)


@pytest.mark.parametrize(
    ("data", "pattern"),
    [
        ({"w": W, "y": W[1:]}, r"\(40,\).*\(39,\)"),
        ({"w": W[:, None], "y": np.where(W[3] == W, np.nan, W)}, r"row 4|\(40, 1\)"),
        ({"w": W, "y": np.ma.masked_equal(W, W[5])}, "row 6: column y"),
        ({"w": W, "y": [[1], [1, 2]]}, "rows of y differ"),
        ({"x": W, "y": W}, "has no 'w'"),
        (pd.DataFrame([[1, 2, 3]], columns=["w", "y", "y"]), "two columns are named y"),
        (pd.DataFrame({"w": [], "y": []}), "no data"),
        (np.ones((5, 3)), r"shape \(5, 3\)"),
        (skrf.Network(), "no frequencies"),
        (42, "not int"),
        ("a.yaml", "rfann.run"),
    ],
)
def test_invalid_data_is_named_and_leaves_no_file(data, pattern, list_new_files):
    with pytest.raises(rfann.RfannError, match=pattern):
        rfann.fit(data, **COLUMNS, **QUICK)
    assert not list_new_files()


def test_config_may_hold_numpy_values(list_new_files):
    inputs = {"w": {"values": W[:3]}, "freq": {"sweep": FREQ}}
    path = rfann.sample(
        {"inputs": inputs, "outputs": pd.Index(["y"]), "sample": "grid", "seed": np.int64(1)}
    )
    assert rfann.info(path)["rows"] == 3 * len(FREQ)


def test_run_repeats_a_stage_only_if_the_arrays_change(list_new_files):
    def generate(data):
        return rfann.generate({"data": data, **COLUMNS}).stat().st_ino

    first = generate(DATA)
    assert generate(pd.DataFrame(DATA)) == first
    assert generate(DATA | {"y": -W}) != first


@pytest.mark.parametrize("max_seconds", [60, 0])
def test_fit_samples_a_callable_and_keeps_only_slow_simulations(
    list_new_files, monkeypatch, max_seconds
):
    monkeypatch.setattr(whole_run, "MAX_DISCARDED_SIMULATION_SECONDS", max_seconds)
    calls = []

    class Solver:
        def __call__(self, w):
            calls.append(w)
            return {"y": w**2}

    config = {"inputs": {"w": [1, 2]}, "outputs": "y", "sample": {"count": 12}, "model": "kriging"}
    fitted = rfann.fit(Solver(), **config)
    assert fitted.predict(w=1.5)["y"] == pytest.approx(2.25, rel=0.02)
    assert len(list_new_files()) == (max_seconds == 0)
    for directory in list_new_files():
        calls.clear()
        rfann.fit(Solver(), **config, folder=directory)
        assert not calls


def test_predict_network_matches_an_unseen_design(model, caplog):
    network = model.predict_network(r=33.0, freq=FREQ)
    np.testing.assert_allclose(network.s, build_network(33).s, atol=5e-3)
    assert (network.params, network.f.tolist()) == ({"r": 33.0}, FREQ.tolist())
    assert "extrapolated" not in caplog.text
    model.predict_network({"r": 100}, freq=FREQ)
    assert "outside the training range of r" in caplog.text


@pytest.mark.parametrize(
    ("inputs", "pattern"),
    [
        ({"r": [20, 30], "freq": FREQ}, "r has 2 values"),
        ({"r": 20}, "needs freq"),
        ({"r": 20, "freq": FREQ[::-1]}, "increasing"),
        ({"freq": FREQ}, "needs the input 'r'"),
        ({"r": 20, "frq": FREQ}, "did you mean 'freq'"),
    ],
)
def test_predict_network_names_the_invalid_input(model, inputs, pattern):
    with pytest.raises(rfann.RfannError, match=pattern):
        model.predict_network(**inputs)


@pytest.mark.parametrize(
    "method", ["predict", "derivatives", "interval", "outside", "is_in_domain"]
)
def test_keywords_equal_a_mapping_and_override_a_data_frame(model, method):
    expected = getattr(model, method)({"r": 20, "freq": FREQ})
    frame = pd.DataFrame({"r": 99, "freq": FREQ, "note": "a"})
    np.testing.assert_equal(getattr(model, method)(r=20, freq=FREQ), expected)
    np.testing.assert_equal(getattr(model, method)(frame, r=20), expected)


def test_repr_is_short_and_states_the_verdict(model):
    assert len(repr(model)) < 300
    assert "freq (1 GHz to 5 GHz)" in str(model)
    assert model.test_results["verdict"] in repr(model)


def test_functions_take_a_model_as_they_take_its_file(model, list_new_files):
    model.save(path := Path("part.h5"))
    assert rfann.load(path).test_results == model.test_results
    assert rfann.info(model) == rfann.info(path)
    assert rfann.info(path)["config"]["model"]["kind"] == "kriging"

    texts = [
        rfann.export(each, to="python", output="part.py").read_text() for each in (model, path)
    ]
    assert texts[0] == texts[1]
    assert f"Verdict: {model.test_results['verdict']}" in texts[0]

    inputs = {"r": 20, "freq": FREQ}
    for [block] in rfann.predict(model, at=inputs), rfann.predict(model, pd.DataFrame(inputs)):
        np.testing.assert_array_equal(block["S21_re"], model.predict(inputs)["S21_re"])
    spec = {"goals": ["S21_db above -12 at 2 GHz"], "starts": 2}
    assert rfann.optimize(model, spec) == rfann.optimize(path, spec)
    assert {each.name for each in list_new_files() if each.name[0] != "."} == {"part.h5", "part.py"}


def test_config_takes_a_model_where_it_takes_a_path(list_new_files):
    first = rfann.fit(DATA, **COLUMNS, **QUICK)
    settings = QUICK | {"train": {"max_epochs": 1, "start_from": first}}
    second = rfann.fit(DATA, **COLUMNS, **settings)
    np.testing.assert_allclose(second.predict(w=W)["y"], first.predict(w=W)["y"], atol=0.01)
