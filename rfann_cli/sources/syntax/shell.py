"""Shell syntax: splitting a script into commands, and inserting literal text into one."""

import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import PurePath

from rfann_cli.sources.syntax.windows import IS_WINDOWS

_SHELL = r"(?:ba|da|a|k|mk|z|t?c)?sh"
_SHEBANG = re.compile(rf"#!.*[/ ]{_SHELL}\b")
_SCRIPT_OPTION = r"-[a-zA-Z]*c[a-zA-Z]*"
_NESTED_SHELL = re.compile(rf"\b{_SHELL}\s+(?:-\S+\s+)*{_SCRIPT_OPTION}\s+\Z")
_HEREDOC = r"(?<!<)<<-?\s*(?P<quote>['\"\\]?)(?P<delimiter>[A-Za-z_]\w*)['\"]?(?P<rest>[^\n]*\n)"
_WHOLE_HEREDOC = re.compile(_HEREDOC + r"(?s:.*?)^\t*(?P=delimiter)$", re.MULTILINE)
_WORD = r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s;&|()<>'"`\\])+"""
_TOKEN = re.compile(
    rf"#[^\n]*|\\\n|\d?>[>&|]?\s*{_WORD}|(?P<separator>[;&|()`\n])|(?P<word>{_WORD})", re.DOTALL
)
_SYNTAX = re.compile(rf"\\.|\$\(|[()'\"`]|(?<![^\s;&|(])#|{_HEREDOC}", re.DOTALL)


def get_program_name(program: str) -> str:
    """Return the name by which the program at the path `program` is known on every system."""
    name = PurePath(program).name
    return name.lower().removesuffix(".exe") if IS_WINDOWS else name


def is_shell(program: str) -> bool:
    return bool(re.fullmatch(_SHELL, get_program_name(program)))


def is_shell_script(name: str, text: str) -> bool:
    return name.endswith((".sh", ".bash")) or bool(_SHEBANG.match(text))


def find_script_index(words: Sequence[str]) -> int | None:
    """Return the index of the word that a shell parses, as in `env sh -c SCRIPT`."""
    has_shell = has_option = False
    for index, word in enumerate(words):
        if has_option and not word.startswith("-"):
            return index
        has_option |= has_shell and bool(re.fullmatch(_SCRIPT_OPTION, word))
        has_shell |= is_shell(word)
    return None


def split_commands(script: str) -> Iterator[list[str]]:
    """Yield the unquoted words of each simple command, without its output redirections."""
    words: list[str] = []
    for token in _TOKEN.finditer(_WHOLE_HEREDOC.sub(r"\g<rest>", script) + "\n"):
        if word := token["word"]:
            words += shlex.split(word)
            for substitution in re.findall(r"\$\(([^()]*)\)", word):
                yield from split_commands(substitution)
        elif token["separator"] and words:
            yield words
            words = []


def quote_in_context(prefix: str, value: str) -> str:
    """Return `value` quoted so that it is literal text in a script that starts with `prefix`."""
    if shlex.quote(value) == value:
        return value
    contexts = _find_open_contexts(prefix)
    opener, start = contexts[-1]
    if opener in ("'", '"') and _NESTED_SHELL.search(prefix, 0, start - 1):
        inner_prefix = prefix[start:] if opener == "'" else re.sub(r'\\(")', r"\1", prefix[start:])
        value = quote_in_context(inner_prefix, value)
    match opener:
        case "'":
            value = value.replace("'", r"'\''")
        case '"':
            value = _escape_characters(value, '$`\\"')
        case "<<":
            value = _escape_characters(value, "$`\\")
        case "#":
            value = value.replace("\n", " ")
        case "" | "(" | "$(" | "`":
            value = shlex.quote(value)
    is_in_backticks = any(delimiter == "`" for delimiter, _ in contexts)
    return _escape_characters(value, "`\\$") if is_in_backticks else value


def _escape_characters(value: str, characters: str) -> str:
    return re.sub(f"[{re.escape(characters)}]", r"\\\g<0>", value)


def _find_open_contexts(prefix: str) -> list[tuple[str, int]]:
    """Return the opener and content offset of each construct still open, outermost first.

    An opener is a quote, `(`, `$(`, `#`, `<<` for a here-document, or `<<'` for a quoted one. The
    first is always the empty string, for the script itself.
    """
    contexts, offset = [("", 0)], 0
    while match := _SYNTAX.search(prefix, offset):
        token, offset, opener = match[0], match.end(), contexts[-1][0]
        if opener in ('"', "<<") and token not in (opener, "$(", "`"):
            # Only escapes and substitutions are syntax here.
            if not token.startswith("\\"):
                offset = match.start() + 1
        elif token == (")" if opener.endswith("(") else opener):
            contexts.pop()
        elif token in ('"', "`", "(", "$("):
            contexts.append((token, offset))
        elif token in ("'", "#") or match["delimiter"]:
            terminator = {"'": "'", "#": "\n"}.get(token) or rf"(?m)^\t*{match['delimiter']}$"
            if end := re.compile(terminator).search(prefix, offset):
                offset = end.end()
            elif token in ("'", "#") or match["quote"]:
                return [*contexts, ("<<'" if match["delimiter"] else token, offset)]
            else:
                contexts.append(("<<", offset))
    return contexts
