"""Windows syntax: splitting a command, batch files, and the command lines that cmd.exe parses."""

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import PureWindowsPath

IS_WINDOWS = sys.platform == "win32"

_PLAIN_TEXT = re.compile(r"[\w.:+/\\-]+")
_BATCH_TO_SHELL = {
    r"(?im)^[ \t@]*(rem\b|::|set(local)?[ \t]*$).*": "",
    r"(?im)^[ \t@]*(?:(?:call|set)[ \t]+)?": "",
    r"\^\r?\n": " ",
    r"(?i)%~dp0[\\/]?": "$0/",
    r"%(\w+)%": r"${\1}",
}


def split_command_line(line: str) -> list[str]:
    """Return the words of `line`. Quotes group as in a shell, but a backslash is plain text."""
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
    return list(lexer)


def is_batch_file(name: str) -> bool:
    return IS_WINDOWS and name.lower().endswith((".bat", ".cmd"))


def find_cmd_script_index(words: Sequence[str]) -> int | None:
    """Return the index of SCRIPT in `cmd /c SCRIPT`, if that is one word and the last."""
    is_script = _is_cmd(words[0]) and len(words) > 2 and words[-2].lower() == "/c"
    return len(words) - 1 if is_script else None


def is_parsed_by_cmd(words: Sequence[str]) -> bool:
    return is_batch_file(words[0]) or (_is_cmd(words[0]) and "/c" in map(str.lower, words))


def _is_cmd(program: str) -> bool:
    return IS_WINDOWS and PureWindowsPath(program).name.lower() in ("cmd", "cmd.exe")


def translate_batch(script: str) -> str:
    """Return a shell script that names the same programs and files as the batch `script`."""
    for pattern, replacement in _BATCH_TO_SHELL.items():
        script = re.sub(pattern, replacement, script)
    return script


def quote_for_cmd(prefix: str, value: str) -> str:
    """Return `value` as literal text after `prefix` in a line of cmd.exe, or raise ValueError."""
    # Nothing escapes these reliably, since cmd.exe parses a line again for `call` and for pipes.
    if match := re.search(r'["%\r\n]', value):
        raise ValueError(f"cmd.exe would interpret the {match[0]!r} in {value!r}; rename that")
    is_quoted = prefix.rpartition("\n")[2].count('"') % 2
    return value if is_quoted or _PLAIN_TEXT.fullmatch(value) else f'"{value}"'


def format_command_line(arguments: Sequence[str]) -> str:
    """Return the command line from which the program `arguments[0]` reads `arguments`.

    cmd.exe, which also runs batch files, does not follow the C runtime's quoting rules.
    """
    if index := find_cmd_script_index(arguments):
        options = [*arguments[: index - 1], "/d", "/s", "/c"]
        return f'{subprocess.list2cmdline(options)} "{arguments[index]}"'
    if is_batch_file(arguments[0]):
        arguments = [os.environ.get("COMSPEC", "cmd.exe"), "/c", *arguments]
    if is_parsed_by_cmd(arguments):
        start = [argument.lower() for argument in arguments].index("/c") + 1
        script = " ".join(quote_for_cmd("", argument) for argument in arguments[start:])
        return format_command_line([*arguments[:start], script])
    return subprocess.list2cmdline(arguments)
