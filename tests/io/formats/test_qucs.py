import numpy as np
import pytest

from rfann_cli.utils.errors import RfannError


def format_data_set(*vectors):
    blocks = (
        f"<{tag}>\n  " + "\n  ".join(values.split()) + f"\n</{tag.split()[0]}>\n"
        for tag, values in vectors
    )
    return "<Qucs Dataset 24.1.0>\n" + "".join(blocks)


FREQUENCY = "indep frequency 2", "+1e+09 +2e+09"


def test_vectors_over_fewer_sweeps_are_repeated(read_text):
    text = format_data_set(
        FREQUENCY,
        ("indep R1 3", "10 20 30"),
        ("indep peak 1", "7"),
        ("dep a frequency R1", "1 2 3 4 5 6"),
        ("dep b R1 frequency", "1 3 5 2 4 6"),
        ("dep c R1", "1 2 3"),
    )
    table = read_text("a.dat", text)
    assert table["a"].tolist() == table["b"].tolist() == [1, 2, 3, 4, 5, 6]
    assert table["R1"].tolist() == (10 * table["c"]).tolist() == [10, 10, 20, 20, 30, 30]
    assert table["peak"].tolist() == [7] * 6


@pytest.mark.parametrize("values", ["+0.5 +0.25-j0.5", "0.5+j0 0.25+j-0.5"])
@pytest.mark.parametrize("name", ["S[1,1]", "ac.v(s_1_1)"])
def test_qucs_and_qucs_s_notations_give_one_entry(read_text, name, values):
    table = read_text(
        "a.dat.ngspice", format_data_set(FREQUENCY, (f"dep {name} frequency", values))
    )
    np.testing.assert_array_equal(table.get_complex("S11"), [0.5, 0.25 - 0.5j])


def test_several_analyses_need_the_table_option(read_text):
    text = format_data_set(
        FREQUENCY, ("dep a frequency", "1 2"), ("indep time 1", "0"), ("dep b time", "3")
    )
    with pytest.raises(RfannError, match="'frequency', 'time'"):
        read_text("a.dat", text)
    assert read_text("a.dat", text, table="time")["b"].tolist() == [3]


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        (
            format_data_set(FREQUENCY, ("dep a frequency", "1")),
            "line 6: 2 values declared, 1 found",
        ),
        (format_data_set(FREQUENCY, ("dep a R1", "1")), "no <indep> named R1"),
        (format_data_set(FREQUENCY)[:-5], "no end tag"),
    ],
)
def test_invalid_data_set_raises(read_text, text, expected_message):
    with pytest.raises(RfannError, match=expected_message):
        read_text("a.dat", text)
