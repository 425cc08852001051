import pytest

from rfann_cli.io.data_files import DataFiles
from rfann_cli.utils.errors import RfannError

CORNERS = """,,Parameter,Nominal,,,,,,C0,C1
,,models.scs,tt,,,,,,ss,ff
,,temperature,27,,,,,,125,-40

Point,Test,Output,Nominal,Spec,Weight,Pass/Fail,Min,Max,C0,C1
"Parameters: cl=1f, rl=2K",,,,,,,,,,
1,amp:ac,/out,,,,,,,,
1,amp:ac,gain,10,> 9,,pass,9.5,11,9.5,11
1,amp:tran,gain,1,,,,1,3,2,3
1,amp:ac,bw,2.1G,,,,1.9G,2.4G,1.9G,2.4G
"Parameters: cl=4f, rl=500",,,,,,,,,,
2,amp:ac,/out,,,,,,,,
2,amp:ac,gain,20,> 9,,pass,19,21,19,21
2,amp:tran,gain,4,,,,4,6,5,6
2,amp:ac,bw,1G,,,,900M,1.2G,900M,1.2G
"""


def test_each_corner_of_each_point_is_a_row(write_files):
    write_files({"a.csv": CORNERS})
    result = DataFiles(files="a.csv").load()
    table = result.table
    assert result.outputs == ["amp:ac.gain", "amp:tran.gain", "bw"]
    assert table["rl"].tolist() == [2000] * 3 + [500] * 3
    assert table["temperature"].tolist() == [27, 125, -40] * 2
    assert table.get_text("models.scs").tolist() == ["tt", "ss", "ff"] * 2
    assert table.get_text("corner").tolist() == ["Nominal", "C0", "C1"] * 2
    assert table["bw"].tolist() == [2.1e9, 1.9e9, 2.4e9, 1e9, 9e8, 1.2e9]


def test_single_point_has_no_point_column(read_text):
    text = "Test,Output,Nominal,Spec,Weight,Pass/Fail\nt,gain,364e-3,> 0.1,,pass\n"
    assert read_text("a.csv", text)["gain"].tolist() == [0.364]


def test_failed_evaluation_is_refused_or_dropped(read_text):
    text = CORNERS.replace("900M,1.2G\n", "eval err,1.2G\n")
    with pytest.raises(RfannError, match="line 15: 'eval err' in column bw"):
        read_text("a.csv", text)
    assert len(read_text("a.csv", text, non_finite="drop")) == 5
