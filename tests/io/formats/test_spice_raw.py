"""Raw and wrdata files from ngspice itself, and raw files in LTspice's layouts."""

import shutil
import subprocess

import numpy as np
import pytest

from rfann_cli.io.data_files import DataFiles
from rfann_cli.io.dispatch import read_file
from rfann_cli.io.read_options import ReadOptions
from rfann_cli.utils.errors import RfannError

NETLIST = """series RL and shunt C between ports of 75 and 25 ohm
v1 a 0 dc 1 ac 1 portnum 1 z0 75
v2 b 0 dc 0 portnum 2 z0 25
r1 a m 10
l1 m b 5n
c1 b 0 1p
vg g 0 1
vd d 0 1
r2 g d 1k
.control
sp lin 3 1g 3g
write sp.raw
let gain = db(S_2_1)
let peak = vecmax(gain)
write derived.raw gain peak
wrdata unnamed.txt S_1_1 S_2_1
set wr_vecnames
wrdata named.txt S_1_1 S_1_2 S_2_1 S_2_2 Z_1_1 Z_1_2 Z_2_1 Z_2_2
dc vd 0 1 0.5 vg 0.1 0.3 0.1
write dc.raw v(d) v(g) i(vd)
wrdata dc.txt v(d) v(g) i(vd)
set filetype=ascii
write dc-text.raw v(d) v(g) i(vd)
setplot sp1
write sp-text.raw
set appendwrite
op
write plots.raw
foreach resistance 1k 2k
alter r2 $resistance
dc vd 0 2 1
write plots.raw i(vd)
end
.endc
.end
"""
TIME = np.array([0, 1e-9, 2e-9, 0, 2e-9])


def compute_s_parameters(freq, z1, z2):
    """Return S11 and S21 of the netlist between ports of impedance `z1` and `z2`."""
    load = 1 / (1 / z2 + 2j * np.pi * freq * 1e-12)
    z_in = 10 + 2j * np.pi * freq * 5e-9 + load
    return (z_in - z1) / (z_in + z1), 2 * np.sqrt(z1 / z2) * load / (z_in + z1)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    if not shutil.which("ngspice"):
        pytest.skip("needs ngspice")
    directory = tmp_path_factory.mktemp("ngspice")
    (directory / "a.cir").write_text(NETLIST)
    subprocess.run(["ngspice", "-b", "a.cir"], cwd=directory, capture_output=True, check=False)
    return directory


@pytest.mark.parametrize("name", ["sp.raw", "sp-text.raw", "named.txt"])
def test_s_parameters_are_renormalized_from_the_ports_impedances(results, name):
    table = read_file(results / name)
    s11, s21 = compute_s_parameters(table["freq"], 50, 50)
    np.testing.assert_allclose(
        [table.get_complex("S11"), table.get_complex("S21")], [s11, s21], 1e-6
    )


def test_real_and_scalar_vectors_of_a_complex_plot(results):
    table = read_file(results / "derived.raw")
    gain = 20 * np.log10(abs(compute_s_parameters(table["freq"], 75, 25)[1]))
    np.testing.assert_allclose(table.to_matrix(["gain", "peak"]), [gain, [gain.max()] * 3])


def test_wrdata_without_header_needs_the_names_of_its_vectors(results):
    with pytest.raises(RfannError, match=r"wr_vecnames.*each of the 2 vectors"):
        read_file(results / "unnamed.txt")
    table = read_file(results / "unnamed.txt", ReadOptions(columns=["freq", "S11", "S21"]))
    np.testing.assert_allclose(
        table.get_complex("S21"), compute_s_parameters(table["freq"], 75, 25)[1], 1e-6
    )


@pytest.mark.parametrize("name", ["dc.raw", "dc-text.raw", "dc.txt"])
def test_second_source_of_a_dc_sweep_is_an_input(results, name):
    result = DataFiles(files=results / name).load()
    outer, inner = result.inputs
    assert outer == "v(g)"
    expected = (result.table[outer] - result.table[inner]) / 1e3
    np.testing.assert_allclose(result.table["i(vd)"], expected, atol=1e-12)


def test_repeated_plots_are_numbered_and_others_are_selectable(results):
    table = read_file(results / "plots.raw")
    assert table["run"].tolist() == [1, 1, 1, 2, 2, 2]
    np.testing.assert_allclose(table["i(vd)"][[0, 3]], [1e-3, 0.5e-3])
    assert len(read_file(results / "plots.raw", ReadOptions(table="operating*"))) == 1


def format_ltspice_raw(flags, data, marker="Binary"):
    header = (
        f"Title: * a.asc\nDate: today\nPlotname: Transient Analysis\nFlags: real forward {flags}\n"
        "No. Variables: 3\nNo. Points:            5\nOffset:   0.0000000000000000e+000\n"
        "Command: Linear Technology Corporation LTspice XVII\nVariables:\n"
        f"\t0\ttime\ttime\n\t1\tV(out)\tvoltage\n\t2\tI(R1)\tdevice_current\n{marker}:\n"
    )
    return header.encode("utf-16-le") + data


def pack_points(value_type="<f4"):
    rows = [(time * (-1) ** n, n, 2 * n) for n, time in enumerate(TIME)]
    return np.array(rows, f"<f8,{value_type},{value_type}")


@pytest.mark.parametrize(
    "content",
    [
        format_ltspice_raw("stepped", pack_points().tobytes()),
        format_ltspice_raw("stepped double", pack_points("<f8").tobytes()),
        format_ltspice_raw(
            "stepped FastAccess", b"".join(pack_points()[f"f{n}"].tobytes() for n in range(3))
        ),
        format_ltspice_raw(
            "stepped",
            "".join(f"{n}\t\t{t}\r\n\t{n}\r\n\t{2 * n}\r\n" for n, t in enumerate(TIME)).encode(
                "utf-16-le"
            ),
            "Values",
        ),
    ],
    ids=["single", "double", "fast access", "text"],
)
@pytest.mark.parametrize("log_encoding", ["utf-16-le", "latin-1", "utf-8"])
def test_ltspice_steps_take_their_values_from_the_log(tmp_path, content, log_encoding):
    (tmp_path / "a.raw").write_bytes(content)
    assert read_file(tmp_path / "a.raw")["step"].tolist() == [1, 1, 1, 2, 2]
    log = "Circuit: * a.asc\r\n\r\n.step r=1000 temp=25°C\r\n.step r=2.2k temp=85°C\r\n"
    (tmp_path / "a.log").write_bytes(log.encode(log_encoding))
    table = read_file(tmp_path / "a.raw")
    assert table.units == {"temp": "degC", "time": "s", "V(out)": "V", "I(R1)": "A"}
    np.testing.assert_array_equal(
        table.to_matrix(["r", "temp", "time", "I(R1)"]),
        [[1e3, 1e3, 1e3, 2200, 2200], [25, 25, 25, 85, 85], TIME, [0, 2, 4, 6, 8]],
    )


def test_truncated_data_or_stale_log_raises(tmp_path):
    content = format_ltspice_raw("stepped", pack_points().tobytes())
    (tmp_path / "a.raw").write_bytes(content[:-1])
    with pytest.raises(RfannError, match="5 points declared, 4 found"):
        read_file(tmp_path / "a.raw")
    (tmp_path / "a.raw").write_bytes(content)
    (tmp_path / "a.log").write_text(".step r=1\n.step r=2\n.step r=3\n")
    with pytest.raises(RfannError, match="2 sweeps, but its log file lists 3 steps"):
        read_file(tmp_path / "a.raw")
