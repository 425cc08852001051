import pytest

from rfann_cli.utils.errors import RfannError


def format_vcsv(titles, types, axis_names, units, rows):
    lines = [titles, *([line] * len(titles) for line in ("X, Y", types, axis_names, units))]
    return ";Version, 1, 0\n" + "".join(f";{',;'.join(line)}\n" for line in lines) + rows


@pytest.mark.parametrize(
    "title", ["Iout (w={}|corner=tt)", 'leafValue( Iout "w" {} "corner" "tt" )']
)
def test_family_of_curves_may_have_several_lengths(read_text, title):
    titles = [title.format(w) for w in ("1e-06", "2u")]
    text = format_vcsv(titles, "Re, Re", "Iout (w=1,corner=tt), I", "s, mA", "0,1,0,3\n1,2, , \n")
    table = read_text("a.vcsv", text)
    assert table.get_text("corner").tolist() == ["tt"] * 3
    expected = [[1e-6, 1e-6, 2e-6], [0, 1, 0], [1e-3, 2e-3, 3e-3]]
    assert table.to_matrix(["w", "time", "Iout"]).tolist() == expected


def test_complex_trace_has_three_cells(read_text):
    text = format_vcsv(["S21"], "Re, ComplexRI", "freq, Y", "Hz, ", '"1e3","0.5","-0.25"\n')
    assert read_text("a.vcsv", text).get_complex("S21").tolist() == [0.5 - 0.25j]
    with pytest.raises(RfannError, match="'ComplexMP' is not known"):
        read_text("a.vcsv", text.replace("RI", "MP"))
