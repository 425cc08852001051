from pathlib import Path

import pytest

from rfann_cli.io.data_files import DataFiles
from rfann_cli.io.filename_pattern import parse_filenames
from rfann_cli.io.read_options import ReadOptions
from rfann_cli.utils.errors import RfannError

ONE_PORT = "# GHz S RI R 50\n1 0.2 0\n2 0.3 0\n"


@pytest.mark.parametrize(
    ("pattern", "name", "value"),
    [
        ("w{w}.s1p", "w2.5.s1p", 2.5),
        ("w{w}.s1p", "W2p5u.S1P", 2.5e-6),
        ("w{w}_*", "w02u0_b.s1p", 2e-6),
        ("w{w}", "w16m.s1p", 0.016),
        ("w{w}mm.s1p", "w16mm.s1p", 16),
        ("w{w}.s1p", "w16mm.s1p", 0.016),
        ("w{w}.s1p", "w10p.s1p", 1e-11),
        ("w{w}.s1p", "wm0p4.s1p", -0.4),
        ("w{w}.s1p", "w1e-3.s1p", 1e-3),
        ("w{w}.s1p", "w1V8.s1p", 1.8),
        ("{w:{w}.s1p", "{w:3.s1p", 3),
        ("*{w}.s1p", "run3.s1p", 3),
        ("w{w}*", "w4fingers.s1p", 4),
        ("w{w}/out.s1p", "sweep/w7/out.s1p", 7),
    ],
)
def test_parse_filenames_reads_number_notations(pattern, name, value):
    assert parse_filenames(pattern, [Path(name)], ReadOptions())[Path(name)]["w"].value == value


def test_units_option_scales_only_unprefixed_numbers(write_files):
    write_files({"w3.s1p": ONE_PORT, "w2u.s1p": ONE_PORT})
    table = DataFiles(files="*.s1p", pattern="w{w}", units={"w": "um"}).read()
    assert (sorted(set(table["w"])), table.get_unit("w")) == ([2e-6, 3e-6], "m")


@pytest.mark.parametrize(
    ("options", "settings"),
    [
        (["M5", "M10"], {}),
        (["m5", "top"], {}),  # alone, m5 would be -5
        (["1V8", "ss_cold"], {"text": "kind"}),
    ],
)
def test_field_with_words_is_a_text_column(write_files, options, settings):
    write_files({f"w2_{option}.s1p": ONE_PORT for option in options})
    table = DataFiles(files="*.s1p", pattern="w{w}_{kind}.s1p", **settings).read()
    assert table.options == {"kind": tuple(options)}
    assert table.get_text("kind")[0] != table.get_text("kind")[-1]


@pytest.mark.parametrize(
    ("name", "message"), [("wold.s1p", "'old' in this name, but a number"), ("w2_old.s1p", "match")]
)
def test_stray_file_does_not_make_a_field_text(write_files, name, message):
    write_files({"w1.s1p": ONE_PORT, name: ONE_PORT})
    with pytest.raises(RfannError, match=message):
        DataFiles(files="*.s1p", pattern="w{w}.s1p").read()
