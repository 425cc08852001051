import gzip
import pickle

import pytest

from rfann_cli.utils.errors import RfannError


@pytest.mark.parametrize(
    ("name", "content", "expected_message"),
    [
        ("a.csv", pickle.dumps({"w": [1]}), "Python pickle.*numpy.savez"),
        ("a.csv.gz", gzip.compress(b"w,y\n1,2\n"), "archive; unpack it"),
        ("a.s2p", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("a.ds", b"\0\1\2", "ADS data set.*MDIF"),
        ("a.tr0", b"\4\0\0\0", "HSPICE"),
        ("ac.ac", b'HEADER\n"PSFversion" "1.00"\n', "PSF.*VCSV"),
        ("a.aedt", b"$begin 'AnsoftProject'\n", "Ansys.*Touchstone"),
        ("a.mat", b"# Created by Octave 9\n# name: w\n# type: matrix\n 1 2\n", "save -v7"),
    ],
)
def test_error_names_the_format_and_how_to_export_it(read_text, name, content, expected_message):
    with pytest.raises(RfannError, match=expected_message):
        read_text(name, content)


def test_table_is_read_whatever_its_suffix(read_text):
    assert read_text("a.ds", "w,y\n1,2\n")["y"].tolist() == [2]
