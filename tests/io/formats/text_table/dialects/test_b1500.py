import numpy as np
import pytest

from rfann_cli.io.data_files import DataFiles
from rfann_cli.utils.errors import RfannError

RECORD = """SetupTitle, {title}
PrimitiveTest, I/V Sweep
TestParameter, Channel.IName, Ig, Id, Ib, Is
TestParameter, Channel.VName, Vg, Vd, Vb, Vs
TestParameter, Channel.Mode, I, V, V, COMMON
TestParameter, Channel.Func, VAR2, VAR1, CONST, CONST
TestParameter, Measurement.Secondary.Start, -0.2
TestParameter, Measurement.Secondary.Step, 0.1
TestParameter, Measurement.Bias.Source, 0, 0, {bias}, 0
TestParameter, Function.User.Name, gd
TestParameter, Function.User.Unit, mS
AnalysisSetup, Analysis.Setup.Vector.Graph.Notes, [VAR1] Unit=SMU2, Name=Vd, Start=0 V
Dimension1, 2, 2, 2
Dimension2, 3, 3, 3
DataName, Id, Vd, gd
""" + "".join(f"DataValue, 0, 0, \nDataValue, {n}E-03, 1, {n}\n" for n in (1, 2, 3))
OUTPUT = RECORD.format(title="Output", bias=-1)


def test_settings_give_the_secondary_sweep_biases_and_units(write_files):
    write_files({"a.csv": OUTPUT, "b.csv": RECORD.format(title="Output", bias=-2.5)})
    result = DataFiles(files=["a.csv", "b.csv"]).load()
    assert (result.inputs, result.outputs) == (["Vb", "Ig", "Vd"], ["Id", "gd"])
    assert result.table["Ig"][:6:2].tolist() == [-0.2, -0.1, 0]
    assert result.table.units == {"Vb": "V", "Ig": "A", "Vd": "V", "Id": "A", "gd": "S"}
    np.testing.assert_array_equal(result.table["gd"][:2], [np.nan, 1e-3])


def test_tests_of_one_file_are_joined_or_selected(read_text):
    text = OUTPUT + RECORD.format(title="Stressed", bias=-1).replace("3E-03", "4E-03")
    assert read_text("a.csv", text)["record"].tolist() == [1] * 6 + [2] * 6
    assert read_text("a.csv", text, table="Stressed")["Id"][-1] == 4e-3


def test_secondary_sweep_without_settings_is_numbered(read_text):
    text = OUTPUT[OUTPUT.index("Dimension1") :].replace("Id, Vd", "Vd, Id")
    assert read_text("a.csv", text)["sweep"].tolist() == [1, 1, 2, 2, 3, 3]


def test_capacitance_sweep_takes_its_frequencies_from_the_settings(read_text):
    text = (
        "SetupTitle, CV\nTestParameter, Measurement.Secondary.Frequency, 1000, 100000\n"
        "Dimension1, 1, 1\nDimension2, 2, 2\nDataName, VBias, C\n"
        "DataValue, 0, 1E-12\nDataValue, 0, 2E-12\n"
    )
    assert read_text("a.csv", text)["freq"].tolist() == [1e3, 1e5]


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        (OUTPUT.rstrip().rpartition("\n")[0] + "\n", "6 rows declared, 5 found"),
        (OUTPUT.replace("2E-03", "2E-O3"), "line 19: '2E-O3' in column Id"),
        (OUTPUT.replace("2E-03, 1, 2", "2E-03"), "line 19: 3 values expected, 1 found"),
    ],
)
def test_invalid_file_raises(read_text, text, expected_message):
    with pytest.raises(RfannError, match=expected_message):
        read_text("a.csv", text)
