import pytest

from rfann_cli.io.decoding import read_text_chunks
from rfann_cli.io.source_file import SourceFile


def test_latin_1_unit_in_last_row_is_decoded(read_text):
    text = "w [mm],y\n" + "1.5,2\n" * 20_000 + "3 µm,4\n"
    assert read_text("a.csv", text.encode("latin-1"))["w"][-1] == pytest.approx(3e-6)


@pytest.mark.parametrize("encoding", ["latin-1", "utf-8", "utf-16"])
def test_first_non_ascii_character_may_come_after_16_mb(tmp_path, encoding):
    path = tmp_path / "a.csv"
    padding = ("x" * 999 + "\n") * 17_000
    path.write_bytes(f"{padding}3 µm\n".encode(encoding))
    assert "".join(read_text_chunks(SourceFile(path))) == f"{padding}3 µm\n"
