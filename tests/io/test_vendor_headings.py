import pytest

from rfann_cli.io.labels import normalize_heading


@pytest.mark.parametrize(
    ("heading", "expected_name"),
    [
        ("Schematic 1:DB(|S(2,1)|)", "S21_db"),
        ("DB(|S(2,1)|)[1]", "S21_db"),
        ("|S(1,1)| : Stage 2", "S11_mag"),
        ("AngU(S(2,1)) : Stage (Deg)", "S21_deg"),
        ("Re(Z(1,1)) : Stage", "Z11_re"),
        ("arg(S[10][2]) (deg.)", "S10_2_deg"),
        ("i out.v", "out.v_im"),
        ("i (mA)", "i"),
        ("r drain", "r drain"),
        ("A/R1,1 Log Mag(dB)", "A/R1,1_db"),
        ("Sdd21(DEG)", "Sdd21_deg"),
        ("Gain(DB)", "Gain"),
    ],
)
def test_heading_gives_column_name(heading, expected_name):
    assert normalize_heading(heading) == expected_name


def test_network_option_selects_an_awr_document(read_text):
    text = "Frequency (GHz)\tDB(|S(1,1)|) : Model\tDB(|S(1,1)|) : Measured\n1\t-3\t-4\n"
    assert read_text("a.txt", text, network="Measured.S")["S11_db"].tolist() == [-4]
