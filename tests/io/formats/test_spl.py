from rfann_cli.io.data_files import DataFiles

SECTION = """Freq = {0} GHz
num_src_harmonics = 1, num_ld_harmonics = 1
valid gamma_src1 gamma_ld1 Freq Pin_avail_dBm Pout_dBm Eff_%
1 0 0 0.2 0.1 {0} 5 17 30
0
1 0 0 0.4 -0.2 {0} 5 18 35
1 0 0 0.4 -0.2 {0} 10 22 45
"""
PLAN = """! Power sweep plan data file
Number of Frequencies = 2
Number of Variables = 2
VAR=<F1 Load Gamma>, Units=<>
VAR=<Pin_avail>, Units=<dBm>
! Freq Points per VAR
1.75 2 2
1.8 2 2
User params= 0
"""


def test_valid_points_of_each_frequency_are_read(write_files):
    write_files({"a.spl": PLAN + SECTION.format(1.75) + SECTION.format(1.8)})
    result = DataFiles(files="a.spl").load()
    assert result.inputs == ["gamma_ld1_re", "gamma_ld1_im", "Pin_avail_dBm", "freq"]
    assert result.table["freq"].tolist() == [1.75e9] * 3 + [1.8e9] * 3
    assert result.table["Eff_%"].tolist() == [30, 35, 45] * 2
    assert not result.sources[0].warnings


def test_missing_points_give_a_warning(write_files, caplog):
    write_files({"a.spl": PLAN + SECTION.format(1.75)})
    DataFiles(files="a.spl").read()
    assert "8 points declared, 4 found" in caplog.text
