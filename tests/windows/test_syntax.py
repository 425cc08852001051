"""The parts of Windows support that any system can test."""

import ntpath
import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rfann_cli.pipeline.config_loader import Document
from rfann_cli.sources.syntax import windows
from rfann_cli.sources.syntax.shell import split_commands
from rfann_cli.utils.errors import UsageError
from rfann_cli.utils.files import to_relative_path


@given(st.lists(st.from_regex(r"[a \\:#&]*a", fullmatch=True), min_size=1))
def test_splitting_inverts_the_quoting_of_the_c_runtime(words):
    assert windows.split_command_line(subprocess.list2cmdline(words)) == words


def test_batch_file_is_run_by_cmd_with_its_special_characters_quoted(monkeypatch):
    monkeypatch.setattr(windows, "IS_WINDOWS", True)
    monkeypatch.setenv("COMSPEC", "cmd.exe")
    line = windows.format_command_line([r"C:\R&D\go.bat", "1e-3", "a|b", ""])
    assert line == r'cmd.exe /d /s /c ""C:\R&D\go.bat" 1e-3 "a|b" """'
    assert (
        windows.format_command_line(["cmd.exe", "/C", r"C:\R&D\go.bat", "1e-3", "a|b", ""]) == line
    )
    with pytest.raises(ValueError, match="would interpret the '%'"):
        windows.format_command_line(["go.bat", "%PATH%"])


def test_translated_batch_file_has_the_same_commands():
    script = '@echo off\r\nREM it\'s\r\nset A=b\r\ncall "%~dp0go.exe" ^\r\n %A%\r\n'
    commands = list(split_commands(windows.translate_batch(script)))
    assert commands == [["echo", "off"], ["A=b"], ["$0/go.exe", "${A}"]]


@pytest.mark.parametrize("path", [r"C:\temp\new.csv", r"C:\Users\a.csv", r"C:\data\a.csv"])
def test_windows_path_in_double_quotes_is_refused_with_the_remedy(write_files, path):
    write_files({"a.yaml": f'seed: 1\ndata: "{path}"'})
    with pytest.raises(UsageError, match=r"line 2.*single quotes"):
        Document.read("a.yaml")


def test_path_on_another_drive_stays_absolute(monkeypatch, tmp_path):
    assert to_relative_path(tmp_path / "a" / "b", tmp_path / "c") == "../a/b"
    relate_paths = ntpath.relpath
    monkeypatch.setattr(os.path, "relpath", lambda *_: relate_paths("C:/a", "D:/b"))
    assert Path(to_relative_path(tmp_path, tmp_path)) == tmp_path
