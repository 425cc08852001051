import pytest

from rfann_cli.utils.errors import RfannError

CHANNEL = "BEGIN CH{0}_DATA\nFreq(Hz),S{0}1(REAL),S{0}1(IMAG)\n{1},0.{0},0\nEND\n\n"


def test_channels_are_merged_if_they_share_a_sweep(read_text):
    table = read_text("a.csv", CHANNEL.format(1, 1e9) + CHANNEL.format(2, 1e9))
    assert table.to_matrix(["S11_re", "S21_re"]).tolist() == [[0.1], [0.2]]


def test_padding_from_a_spreadsheet_is_ignored(read_text):
    text = CHANNEL.format(1, 1e9).replace("DATA", "DATA,,").replace("END", "END,,")
    assert read_text("a.csv", text)["S11_re"].tolist() == [0.1]


def test_channels_with_different_sweeps_need_the_table_option(read_text):
    text = CHANNEL.format(1, 1e9) + CHANNEL.format(2, 2e9)
    with pytest.raises(RfannError, match="several channels: 'CH1', 'CH2'"):
        read_text("a.csv", text)
    assert read_text("a.csv", text, table="CH2")["freq"].tolist() == [2e9]
