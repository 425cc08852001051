"""The explorer page in Chromium, which runs the JavaScript export of each kind of model."""

import csv
import io
from pathlib import Path

import numpy as np
import pytest
import skrf
from browser import ExplorerPage, start_chromium
from line_models import build_line_model

import rfann_cli as rfann
from rfann_cli.data.table import Table
from rfann_cli.design.spec import Spec
from rfann_cli.design.study import Study
from rfann_cli.formula.array_functions import FUNCTIONS, OPERATORS
from rfann_cli.graph import Graph, dense
from rfann_cli.models.base import Model
from rfann_cli.models.constraints import Constraint
from rfann_cli.models.device import DeviceModel
from rfann_cli.models.device_figures import compute_small_signal_figures
from rfann_cli.models.device_settings import Device
from rfann_cli.models.domain import Axis, ExcludedRegion
from rfann_cli.models.figures import add_figures, resolve_figures
from rfann_cli.models.line import Grid
from rfann_cli.models.scaling import Column
from rfann_cli.rf.figures import Definitions
from rfann_cli.rf.figures.sweeps import SWEEP_FUNCTIONS

RELEASED = Path(__file__).parents[1] / "released" / "format-1"
RELEASED_KINDS = "mlp rbf wavelet auto difference prior-input space-mapping knowledge state-space"
GOAL_MARGINS = "return (await import('#goals')).evaluateGoals(state.point).map((x) => x.margin)"
PAGE_UP, RIGHT_ARROW = "\ue00e", "\ue014"


@pytest.fixture(scope="module")
def driver():
    with start_chromium() as chromium:
        yield chromium


@pytest.fixture
def explore(driver, tmp_path):
    """A function that writes the page of a model or config, and opens it."""

    def open_page(source, **options):
        return ExplorerPage(driver, rfann.explore(source, tmp_path / "a.html", **options).as_uri())

    return open_page


@pytest.fixture
def typed_model():
    """y = w * (1 + metal) + turns * x, with a constraint and an excluded region at x > 0.75."""
    region = ExcludedRegion(
        description="above x = 0.75",
        outputs=("y",),
        axes=(Axis(name="x", low=0, high=1),),
        quadrics=((1, 0, -0.501), (0, -1, -1)),
    )
    return Model(
        inputs=[
            Column(name="x", low=0, high=1),
            Column(name="w", unit="m", low=1e-3, high=5e-3),
            Column(name="turns", low=1, high=4, integer=True),
            Column(name="metal", low=0, high=1, values=(0, 1), options=("M5", "M6")),
        ],
        outputs=[Column(name="y", low=0, high=5)],
        graph=Graph.trace(lambda x: x[1] * (x[3] + 1) + x[2] * x[0], 4),
        constraints=[Constraint(text="turns * w < 0.012", input_names=("turns", "w"))],
        excluded_regions=[region],
    )


def predict_quantities(model, inputs, names):
    columns = dict(zip(inputs, np.broadcast_arrays(*inputs.values()), strict=True))
    with np.errstate(all="ignore"):
        table = add_figures(
            model, model.predict_table(Table(columns)), resolve_figures(model, names)
        )
    return [table[name] for name in names]


def assert_curves_match(page, model, tolerance=1e-9):
    point, curves = page.read_point(), page.read_curves()
    assert curves
    for plot, (x, *series) in curves:
        names = plot["quantities"]
        expected = predict_quantities(model, point | {plot["x"]: x}, names)
        for name, actual, values in zip(names, series, expected, strict=True):
            # A delay is the difference of two close phases. A phase has a gap at each wrap.
            rtol = 1e-6 if "delay" in name else tolerance
            is_drawn = np.isfinite(actual) & (x != 0)
            assert is_drawn.sum() >= 0.8 * np.isfinite(values).sum(), name
            scale = np.median(abs(values[is_drawn])) if is_drawn.any() else 0
            np.testing.assert_allclose(
                actual[is_drawn], values[is_drawn], rtol, rtol * scale, err_msg=name
            )


@pytest.mark.parametrize("kind", [*RELEASED_KINDS.split(), "operations", "rlc", "pair", "star"])
def test_plots_match_predict_after_a_slider_moves(
    explore, kind, all_operations_model, make_state_space, rng
):
    if kind in RELEASED_KINDS.split():
        model = rfann.load(RELEASED / f"{kind}.h5")
    elif kind in ("pair", "star"):
        model = build_line_model(kind, rng)
    else:
        model = make_state_space(passive="rlc") if kind == "rlc" else all_operations_model
    page = explore(model)
    initial_point = page.read_point()
    index = max(i for i, name in enumerate(model.input_names) if name != "freq")
    page.find_element(f"#slider-{index}").send_keys(PAGE_UP, RIGHT_ARROW)
    name = model.input_names[index]
    assert page.read_point()[name] > initial_point[name]
    if kind == "operations":
        page.set_plots({"kind": "curves", "quantities": model.output_names[:24], "x": "v"})
    assert_curves_match(page, model)


@pytest.mark.parametrize(("port_count", "pairs"), [(2, ()), (4, ((1, 2), (3, 4)))])
def test_every_figure_matches_its_definition(explore, make_state_space, port_count, pairs):
    formulas = {"band": "band_max(S21_db, 1e8, 5e8) - band_min(S21_db, 1e8, 5e8)"}
    model = make_state_space(port_count, passive=False, definitions=Definitions(pairs, formulas))
    # At DC, the sign of Q is rounding error.
    model = model.replace(inputs=(Column(name="freq", low=1e7, high=1e9), model.inputs[1]))
    page = explore(model)
    values = page.run_script(
        "const at = table.predictGrid(state.point);"
        "return [...table.quantities.values()].filter((each) => !each.isComplex)"
        ".map(({ name, node }) => [name, String(at.evaluate(node).re[0])])"
    )
    names = [name for name, _ in values]
    assert {"band", "k" if pairs else "K", "Y21_re", "bandwidth", "group_delay"} < set(names)
    inputs = {name: [value] for name, value in page.read_point().items()}
    for (name, actual), expected in zip(
        values, predict_quantities(model, inputs, names), strict=True
    ):
        rtol = 1e-6 if "delay" in name else 1e-9
        np.testing.assert_allclose(float(actual), expected[0], rtol, err_msg=name)


def test_every_function_of_formulas_matches_numpy(explore, make_model):
    binary = ["+", "-", "*", "/", "^"]
    real_formulas = [f"v {symbol} w" for symbol in OPERATORS if symbol not in ("negate", "not")]
    real_formulas = [
        text.replace("v and w", "v > 0 and w < 1").replace("v or w", "v > 0 or w > 1")
        for text in real_formulas
    ]
    calls = {"min": "min(v, w)", "max": "max(v, w)", "where": "where(not v > 0, -v, w)"}
    real_formulas += [calls.get(name, f"{name}(v)") for name in FUNCTIONS]
    complex_formulas = [f"z {symbol} (w - j * v)" for symbol in binary] + ["where(v > 0, z, w)"]
    complex_functions = "sqrt exp sin cos tan sinh cosh tanh conj"
    complex_formulas += [f"{name}(z)" for name in complex_functions.split()]
    formulas = {f"f{i}": f"1 * ({text})" for i, text in enumerate(real_formulas)}
    formulas |= {f"g{i}": f"re((1 + 2*j) * ({text}))" for i, text in enumerate(complex_formulas)}
    model = make_model(lambda x: x + np.array([0, 0.5]), outputs=["z_re", "z_im"])
    model = model.replace(definitions=Definitions((), formulas))
    page = explore(model)
    page.type_text("#input-1", "0.6")
    page.set_plots({"kind": "curves", "quantities": list(formulas), "x": "v"})
    assert_curves_match(page, model)
    reductions = page.run_script("return Object.keys((await import('#sweeps')).REDUCTIONS)")
    assert {*reductions, "delay"} == {
        n for n, f in SWEEP_FUNCTIONS.items() if not f.is_over_samples
    }


def test_interval_of_an_output_is_that_of_the_model(explore):
    model = rfann.load(RELEASED / "auto.h5")
    page, name = explore(model), model.output_names[0]
    page.set_plots({"kind": "curves", "quantities": [name], "x": model.input_names[0]})
    ((plot, (x, _)),) = page.read_curves()
    actual = page.run_script("return panels[0].view.intervals[0].map((row) => Array.from(row))")
    expected = model.interval(page.read_point() | {plot["x"]: x})[name]
    np.testing.assert_allclose(actual, expected, 1e-9)


def test_transistor_has_iv_family_transit_frequency_and_its_s_parameters(explore, rng):
    device = Device(
        terminals=("d", "g", "s"),
        ports=("g", "d"),
        voltages={"vgs": ("g", "s"), "vds": ("d", "s")},
        currents={"id": ("d", "s")},
        charges={"qg": ("g", "s"), "qd": ("d", "s")},
        resistances={"g": 4, "d": 1, "s": 2},
        inductances={"s": 1e-10},
        dispersion=1e-10,
    )
    scales = {"id": 1e-2, "qg": 1e-13, "qd": 1e-13, "id_rf": 1e-2, "id_heat": 0.1, "qg_heat": 1e-12}
    weights = rng.normal(size=(len(scales), 3))
    model = DeviceModel(
        inputs=[Column(name=name, unit="V", low=0, high=1) for name in device.voltages],
        outputs=[Column(name=name, low=0, high=high) for name, high in scales.items()],
        graph=Graph.trace(lambda x: dense(x, weights).apply("tanh") * list(scales.values()), 2),
        device=device,
    )
    page = explore(model, spec={"goals": ["ft above 1 kHz at vgs = 0.5 V"]})
    page.type_text("#input-2", "7")
    s = model.predict_s_parameters({"vgs": 0.5, "vds": page.read_point()["vds"]}, 1e9)
    (spot_value,) = compute_small_signal_figures(device, s, 1e9, 50)["ft"]
    assert page.run_script(GOAL_MARGINS) == pytest.approx([spot_value - 1e3], 1e-9)
    curves = {plot["quantities"][0]: (plot, data) for plot, data in reversed(page.read_curves())}
    point, (plot, (vds, current)) = page.read_point(), curves["id"]
    assert (plot["x"], plot["step"]) == ("vds", "vgs")
    np.testing.assert_allclose(current, model.predict(vgs=point["vgs"], vds=vds)["id"], 1e-9)
    vgs, transit_frequency = curves["ft"][1]
    s = model.predict_s_parameters({"vgs": vgs, "vds": point["vds"]}, point["freq"])
    expected = compute_small_signal_figures(device, s, point["freq"], 50)["ft"]
    np.testing.assert_allclose(transit_frequency, expected, 1e-9)
    network = read_touchstone(page, 2)
    bias = {name: point[name] for name in model.input_names}
    np.testing.assert_allclose(network.s, model.predict_s_parameters(bias, network.f), 1e-9)


def read_touchstone(page, port_count):
    file = io.StringIO(page.run_script("return downloads.formatTouchstone()"))
    file.name = f"a.s{port_count}p"
    return skrf.Network(file)


def test_downloads_hold_the_present_design(explore, make_state_space):
    model = make_state_space(5, passive=False, reference=75.0)
    page = explore(model)
    page.type_text("#input-1", "0.25")
    network = read_touchstone(page, 5)
    np.testing.assert_allclose(network.s, model.predict_network(w=0.25, freq=network.f).s, 1e-9)
    assert (network.z0 == 75).all()
    rows = np.genfromtxt(
        io.StringIO(page.run_script("return downloads.formatCsv()")), delimiter=",", names=True
    )
    np.testing.assert_allclose(rows["S21_re"], model.predict(w=0.25, freq=rows["freq"])["S21_re"])
    assert rows["in_range"].all()


def test_typed_values_and_lists_take_units_and_refuse_other_text(explore, typed_model):
    page = explore(typed_model, units={"w": "mil"})
    for text, expected in [("100", 2.54e-3), ("1500 \N{MICRO SIGN}m", 1.5e-3), ("2 GHz", 1.5e-3)]:
        page.type_text("#input-1", text)
        assert page.read_point()["w"] == pytest.approx(expected, 1e-12)
    assert "such as" in page.find_element("#input-1").get_property("validationMessage")
    page.find_element("#input-3").send_keys("M6")
    assert page.read_point()["metal"] == 1
    assert_curves_match(page, typed_model)


def test_domain_is_marked_where_the_model_finds_violations(explore, typed_model, rng):
    page = explore(typed_model)
    assert not page.find_element("#domain").text
    ((_, (x, _)),) = page.read_curves()
    outside_rows = page.run_script("return Array.from(panels[0].view.outsideRows)")
    assert outside_rows == (~typed_model.is_in_domain(page.read_point() | {"x": x})).tolist()
    page.find_element("#input-2").send_keys("4")
    for text in ["0.5 mm", "4 mm"]:
        page.type_text("#input-1", text)
        (violation,) = typed_model.find_violations(page.read_point())
        assert violation.description in page.find_element("#domain").text

    page = explore(build_line_model("star", rng).replace(grids=(Grid("w", 1.0, 0.25),)))
    assert not page.find_element("#domain").text
    page.type_text("#input-0", "1.3")
    assert "between the steps of 0.25 in w" in page.find_element("#domain").text


def test_address_restores_the_design_the_pins_and_the_plots(explore, driver, typed_model):
    page = explore(typed_model)
    page.find_element("#pin").click()
    page.find_element("#input-3").send_keys("M6")
    page.find_element(".edit").click()
    page.find_element("[name=x]").send_keys("w")
    assert page.run_script("return document.activeElement.name") == "x"
    ((plot, data),) = page.read_curves()
    assert plot["x"] == "w"
    np.testing.assert_allclose(data[1] - data[2], data[0])  # M6 minus the pinned M5 is w
    page.run_script("while (!location.hash.includes('_plots')) await new Promise(setTimeout)")
    url = driver.current_url
    np.testing.assert_array_equal(ExplorerPage(driver, url).read_curves()[0][1], data)

    invalid = '#w=abc&turns=2.5&metal=M9&_pins=[[1],null]&_plots=[null,{"kind":"curves"}]'
    page = ExplorerPage(driver, url.partition("#")[0] + invalid)
    assert page.read_point() == {"x": 0.5, "w": 3e-3, "turns": 2, "metal": 0}


def test_goals_have_the_margins_of_the_design_study(explore, make_state_space):
    model = make_state_space()
    goals = [
        "S21 below -3 dB from 0.2 to 0.6 GHz",
        "S11_deg between 100 and 260 deg at 0.3 GHz",
        "srf above 0.1 GHz",
        "vswr below 1.0001",
    ]
    model = model.replace(
        inputs=(model.inputs[0].model_copy(update={"unit": "Hz"}), model.inputs[1])
    )
    spec = {"goals": goals, "design": {"w": 0.3}}
    page = explore(model, spec=spec)
    margins = page.run_script(GOAL_MARGINS)
    expected = Study(Spec(**spec), model, {}).build_response().compute_margins(np.c_[[0, 0.3]])
    np.testing.assert_allclose(margins, expected[:, 0], 1e-9)
    assert page.find_element("#outcome").text == f"fails {(expected < 0).sum()} of 4"
    masks = page.run_script("return panels.flatMap(({ view }) => view.masks ?? [])")
    assert (2e8, 6e8, -3, -1) in [(m["low"], m["high"], m["bound"], m["sign"]) for m in masks]


def test_page_of_a_run_shows_its_nearest_design_and_names_stay_text(explore, write_files):
    names = ["</script><img src=x>", "=cmd()"]
    rows = [f"{w},{f}e9,{w * f}" for w in range(10, 90, 10) for f in (1, 2, 3, 4)]
    write_files({"a.csv": "\n".join([f"{names[0]},freq,{names[1]}", *rows])})
    config = {
        "data": {"files": "a.csv", "units": {names[0]: "mil"}},
        "inputs": [names[0], "freq"],
        "outputs": names[1:],
        "model": {"kind": "mlp", "hidden": [2]},
        "train": {"max_epochs": 3},
    }
    page = explore(config)
    assert page.find_element(".control label").get_attribute("title") == names[0]
    assert not page.run_script("return document.images.length")
    page.type_text("#input-0", "68")
    simulated = "const { table: rows } = panels[0].view.simulated; return [...rows.columns[2]]"
    assert page.run_script(simulated) == [70, 140, 210, 280]
    page.find_element(".note button").click()
    assert page.find_element("#input-0").get_property("value") == "70"
    header = next(csv.reader(io.StringIO(page.run_script("return downloads.formatCsv()"))))
    assert header == [names[0], "freq", "'=cmd()", "in_range"]


def test_load_pull_contours_are_on_a_smith_chart_that_sets_the_load(explore, driver):
    model = Model(
        inputs=[
            Column(name="gamma_mag", low=0, high=0.9),
            Column(name="gamma_deg", unit="deg", low=0, high=360, period=360),
        ],
        outputs=[Column(name="pae", low=0, high=1)],
        graph=Graph.trace(lambda x: x[0] * (x[1] * 0.02).apply("cos"), 2),
    )
    page = explore(model)
    values = page.run_script("return Array.from(panels[0].view.values)")
    expected = model.predict(gamma_mag=np.linspace(0, 0.9, 33), gamma_deg=np.c_[0:360:33j])["pae"]
    np.testing.assert_allclose(values, expected.ravel(), atol=1e-12)
    actions = pytest.importorskip("selenium.webdriver").ActionChains(driver)
    actions.move_to_element_with_offset(page.find_element(".u-over"), 0, 65).click().perform()
    assert page.read_point() == pytest.approx({"gamma_mag": 0.5, "gamma_deg": 270}, 0.03)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("mlp.h5 -o page.txt", "end its name in .html"),
        ("recurrent.h5 -o page.html", "needs a static model"),
        ("mlp.h5 -o page.html --unit nothing=mm", "nothing is not an input"),
    ],
)
def test_invalid_arguments_are_refused(cli, arguments, message):
    name, *options = arguments.split()
    assert message in cli(["explore", RELEASED / name, *options], 2).output
