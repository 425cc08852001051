import pytest

from rfann_cli.io.data_files import DataFiles
from rfann_cli.utils.errors import RfannError
from rfann_cli.utils.units import parse_quantity

ONE_PORT = "# GHz S RI R 50\n1 0.2 0\n"
MDM = (
    "BEGIN_HEADER\nICCAP_INPUTS\nv V a 0 S 1 LIN 1 0 1 1 1\nICCAP_OUTPUTS\ni I a 0 S B\n"
    'ICCAP_VALUES\n{} "4K"\nEND_HEADER\nBEGIN_DB\n#v i\n0 1\nEND_DB\n'
)
K_SUFFIX_FILES = {
    "cell": ({"a.csv": "x,y\n4K,1\n"}, None),
    "file name": ({"x4K.s1p": ONE_PORT}, "x{x}"),
    "HFSS comment": ({"a.s1p": "! Variables:\n! x = 4K\n" + ONE_PORT}, None),
    "free comment": ({f"{x}.s1p": f"! x = {x}K\n{ONE_PORT}" for x in (4, 5)}, None),
    "wide report": ({"a.csv": "t,y [] - x='4K'\n1,2\n"}, None),
    "parameter row": ({"a.csv": "x,4K\nt,y\n1,2\n"}, None),
    "MDIF": ({"a.mdf": "VAR x = 4K\nBEGIN dc\n% v i\n0 1\nEND\n"}, None),
}


@pytest.mark.parametrize("location", K_SUFFIX_FILES)
def test_ambiguous_k_suffix_requires_a_unit(write_files, location):
    files, pattern = K_SUFFIX_FILES[location]
    write_files(files)
    with pytest.raises(RfannError, match="kilo or kelvin; give --unit x="):
        DataFiles(files=".", pattern=pattern).read()
    for unit, expected in {"ohm": (4000, "ohm"), "kohm": (4000, "ohm"), "K": (4, "K")}.items():
        table = DataFiles(files=".", pattern=pattern, units={"x": unit}).read()
        assert (table["x"][0], table.get_unit("x")) == expected


@pytest.mark.parametrize(
    ("file_name", "text", "name", "expected"),
    [
        ("a.csv", "temp,y\n4K,1\n", "temp", 4),
        ("a.csv", "x,y\n4 K,1\n", "x", 4),
        ("a.csv", "x,y\n4K,1\n2M,2\n", "x", 4000),
        ("a.csv", "x [ohm],y\n4K,1\n", "x", 4000),
        ("a.csv", "R1,y\n4K,1\n500,2\n", "R1", 4000),
        ("a.csv", "freq,y\n4K,1\n", "freq", 4000),
        ("a.txt", "v\ty\nStep Information: T=4K\n0\t1\nStep Information: T=5K\n0\t2\n", "T", 4000),
        ("a.mdm", MDM.format("TURNS"), "TURNS", 4000),
        ("a.mdm", MDM.format("TEMP"), "TEMP", 4),
    ],
)
def test_k_suffix_is_resolved_by_context(read_text, file_name, text, name, expected):
    assert read_text(file_name, text)[name][0] == expected


def test_parse_quantity_resolves_k_suffix_by_expected_unit():
    assert parse_quantity("1K", "ohm") == (1000, "")
    assert parse_quantity("1K", "K") == parse_quantity("1 K") == (1, "K")
    with pytest.raises(ValueError, match="write 1k or 1 K"):
        parse_quantity("1K")


def test_atto_prefix_needs_a_unit(read_text):
    assert parse_quantity("50 aF") == (5e-17, "F")
    table = read_text("a.csv", "c [aF],i [a]\n50,2\n")
    assert (table["c"][0], table["i"][0], table.get_unit("i")) == (5e-17, 2, "A")


@pytest.mark.parametrize("name", ["Rtemp", "R_temp", "temp_res", "tempco"])
def test_name_that_only_contains_temp_does_not_imply_kelvin(read_text, name):
    text = f"{name},y\n1K,1\n2K,2\n"
    with pytest.raises(RfannError, match=f"--unit {name}="):
        read_text("a.csv", text)
    assert read_text("a.csv", text, units={name: "ohm"})[name].tolist() == [1000, 2000]


@pytest.mark.parametrize("name", ["Temperature", "chuck_temp", "temp2", "temp_amb"])
def test_temperature_name_implies_kelvin(read_text, name):
    assert read_text("a.csv", f"{name},y\n4K,1\n").get_unit(name) == "K"
