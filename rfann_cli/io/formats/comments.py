"""The design parameters that CST, HFSS and Sonnet write into comments."""

import re
from collections.abc import Iterable

from rfann_cli.data.column_names import FREQUENCY
from rfann_cli.io.formats.numeric_lines import FLOAT_TOKEN
from rfann_cli.io.source_file import Parameter, SourceFile
from rfann_cli.io.value_parsing import parse_assignments, parse_value

_CST_PARAMETERS = re.compile(r"Parameters\s*=\s*\{([^{}]*)\}")


def parse_parameters(
    source: SourceFile, assignments: Iterable[tuple[str, str]], keep_text: bool = False
) -> dict[str, Parameter]:
    """Return the values of (name, text) `assignments`.

    A value that is not a number is skipped, unless `keep_text` or the option `text` names it.
    """
    parameters: dict[str, Parameter] = {}
    for name, text in assignments:
        option = text.strip(" \t\"'")
        if option and name in source.options.text:
            parameters[name] = option
        elif (quantity := source.parse_parameter(name, text)) is not None:
            parameters[FREQUENCY if name.lower() == FREQUENCY else name] = quantity
        elif FLOAT_TOKEN.fullmatch(text.strip()):
            raise source.make_error(
                None, f"the parameter {name} is {text.strip()}, which is not finite"
            )
        elif option and keep_text:
            parameters[name] = option
        else:
            source.add_note(f"skipped the parameter {name}, whose value is not a number")
    return parameters


def parse_comment_parameters(source: SourceFile, comments: Iterable[str]) -> dict[str, Parameter]:
    """Return the values in CST's `Parameters = {...}`, HFSS's `Variables:` or Sonnet's `PARAMS`.

    Assignments in other comments are added to `source.candidate_parameters`.
    """
    assignments: list[tuple[str, str]] = []
    is_in_list, list_start = False, 0
    for comment in comments:
        text = comment.strip("< \t")
        if match := _CST_PARAMETERS.search(text):
            items = (item.partition("=") for item in match[1].split(";") if "=" in item)
            assignments += [
                (name.strip(), value)
                for name, _, value in items
                if name.strip() not in ("", "Mesh Pass")
            ]
        elif match := re.fullmatch(r"(?i)variables:(.*)|params", text):
            is_in_list, list_start = True, len(assignments)
            assignments += parse_assignments(match[1] or "")
        elif is_in_list and (match := re.fullmatch(r"([^\s=]+)\s*=(.*)", text)):
            assignments += parse_assignments(text) or [(match[1], match[2])]
        elif text or len(assignments) > list_start:
            is_in_list = False
            source.candidate_parameters |= {
                name: value for name, value in parse_assignments(text) if parse_value(value)
            }
    return parse_parameters(source, assignments)
