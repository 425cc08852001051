import pytest

from rfann_cli.utils.errors import RfannError

CLEAN = "w [mm],Freq [GHz],gain\n1.5,1,-20.25\n2.25,2.5,1234.5\n"
HEADER, FIRST, SECOND = CLEAN.splitlines()
DIALECTS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'w [mm],Freq [GHz],gain\n"1,5",1,"-20,25"\n"2,25","2,5","1234,5"\n',
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "bars": CLEAN.replace(",", " | "),
    "padded": CLEAN.replace(",", " , "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "blank rows": "\n,,\n" + CLEAN.replace("\n", "\n\n,,\n"),
    "titles": "sep=,\nAmplifier, second run\nTemperature,25,\n\n" + CLEAN,
    "comments": f"# bench 3\n{HEADER}\n# cold, then warm\n{FIRST}\n! warm\n{SECOND}\n",
    "header as a comment": f"# {CLEAN}",
    "header repeated": f"{HEADER}\n{FIRST}\n{HEADER}\n{SECOND}",
    "row of units": f"w,Frequency,gain\nmm,GHz,\n{FIRST}\n{SECOND}\n",
    "unit in words": CLEAN.replace("Freq [GHz]", "Frequency in GHz"),
    "no last line break": CLEAN.rstrip(),
    "other brackets": CLEAN.replace(HEADER, "w (MM),FREQ_GHZ,gain"),
    "units in cells": "w,freq,gain\n1500um,1 GHz,-20.25\n2.25 mm,2500 MHz,1234.5\n",
    "prefixes beside units": "w,freq,gain\n1500u,1 GHz,-20.25\n2.25 mm,2.5G,1.2345k\n",
    "aligned, with units": "w  freq  gain\n1.5 mm  1 GHz  -20.25\n2.25 mm  2.5 GHz  1234.5\n",
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "typographic minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "full-width digits": CLEAN.replace("2.25", "\uff12\uff0e\uff12\uff15"),
    "index and text": f',{HEADER},note\n0,{FIRST},"two,\nlines"\n1,{SECOND},b\n',
    "die numbers": f"die,{HEADER}\n#1,{FIRST}\nB,{SECOND}\n",
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-32": CLEAN.encode("utf-32"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Latin-1": "w [µm],Freq [GHz],gain\n1500,1,-20.25\n2250,2.5,1234.5\n".encode("latin-1"),
}


def test_numeric_header_is_skipped_or_refused(read_text):
    table = read_text("a.csv", ",0,1,2\n0,1.5,20,0.25\n1,2.5,20,0.5\n", columns=["w", "l", "y"])
    assert table.to_matrix("wly").tolist() == [[1.5, 2.5], [20, 20], [0.25, 0.5]]
    for text, names in [("0,1\n2,0.5\n", "xy"), ("1,2,3\n4,5,0.5\n", "xyz")]:
        with pytest.raises(RfannError, match=r"line 1: .*may be a header"):
            read_text("a.csv", text, columns=list(names))
    assert read_text("a.csv", "a,b\n0,1\n2,0.5\n", columns=["x", "y"])["x"].tolist() == [0, 2]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_all_dialects_give_the_same_table(read_text, dialect):
    table = read_text("a.csv", DIALECTS[dialect])
    assert {name: values.tolist() for name, values in table.columns.items()} == {
        "w": [1.5e-3, 2.25e-3],
        "freq": [1e9, 2.5e9],
        "gain": [-20.25, 1234.5],
    }
    assert table.units == {"w": "m", "freq": "Hz"}
