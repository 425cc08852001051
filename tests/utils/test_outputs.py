"""`replace_output` never loses content that rfann did not write."""

import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rfann_cli.io import artifacts
from rfann_cli.utils.errors import RfannError
from rfann_cli.utils.outputs import write_output

RELEASED = Path(__file__).parents[1] / "released/format-1"


@given(st.lists(st.tuples(st.booleans(), st.sampled_from([b"", b"a", b"b", b"c"])), max_size=8))
def test_write_output_replaces_only_written_or_identical_content(operations):
    with tempfile.TemporaryDirectory() as directory:
        path, current, written = Path(directory, "out.txt"), b"", {b""}
        for is_user, content in operations:
            if is_user:
                path.write_bytes(current := content)
            elif current in {*written, content}:
                write_output(path, current := content)
                written.add(content)
            else:
                with pytest.raises(RfannError, match="move it"):
                    write_output(path, content)
            assert path.read_bytes() == current


@pytest.mark.parametrize(
    "legacy_content",
    [
        b"// Model coil, exported by rfann 0.3.0. Values are in SI units.\n",
        b"\x08\x08\x12\x05rfann\x1a\x050.3.02\x99\x01Model coil, exported by rfann 0.3.0.",
        b"! Predicted by model.h5\n",
        b"<!DOCTYPE html>\n<title>coil: model report</title>",
        b"%PDF-1.4\n/Creator (Drawn by rfann report)",
    ],
)
def test_legacy_output_is_backed_up_once(tmp_path, legacy_content):
    (path := tmp_path / "out").write_bytes(legacy_content)
    for content in "first", "second":
        write_output(path, content)
        assert path.read_text() == content
    assert [backup.read_bytes() for backup in tmp_path.glob("*.bak")] == [legacy_content]


def test_legacy_artifact_is_backed_up(tmp_path):
    artifacts.write_tree(
        path := Path(shutil.copy(RELEASED / "data.h5", tmp_path)), "data", {"seed": 7}
    )
    assert artifacts.read_header(path)["seed"] == 7
    assert (tmp_path / "data.h5.1.bak").read_bytes() == (RELEASED / "data.h5").read_bytes()


def test_edit_through_a_symlink_is_detected(tmp_path):
    (link := tmp_path / "link").symlink_to(path := tmp_path / "out")
    write_output(path, "first")
    write_output(link, "second")
    assert path.read_text() == "second"
    link.write_text("edited")
    with pytest.raises(RfannError, match="edited"):
        write_output(path, "third")
