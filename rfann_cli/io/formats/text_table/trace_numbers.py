"""Removing the numbers that HFSS and CST append to each further trace of one quantity."""

import re
from collections import defaultdict
from collections.abc import Sequence

from rfann_cli.io.formats.raw_blocks import RawBlock
from rfann_cli.io.labels import Label, parse_label
from rfann_cli.io.source_file import SourceFile

_TRACE_NUMBER = re.compile(r"(?:(?P<hfss>(?<=\))_\d+)|_\d+|(?P<cst> \(\d+\)))(?=$| ?[\[/]| [-(])")
"""As in `dB(S(1,1))_2 []`, `Gain_2 []` and `VSWR1 (2) [Real]`."""


def remove_trace_numbers(
    source: SourceFile, blocks: Sequence[RawBlock], is_cst: bool
) -> list[RawBlock]:
    """Return `blocks` with their numbered labels replaced by the labels of their quantities.

    Numbered columns are traces of one quantity if no design has two of them. Otherwise they are
    different quantities, as `V_1` and `V_2` are.
    """
    # By quantity and design: the labels that would get one name.
    groups = defaultdict[Label, dict[object, list[Label]]](dict)
    unnumbered: dict[Label, Label] = {}
    solver_numbered = set()
    for block_index, block in enumerate(blocks):
        for label, _ in block.columns:
            if not label.kind and (match := _TRACE_NUMBER.search(label.text)):
                parsed = parse_label(label.text[: match.start()] + label.text[match.end() :])
                unnumbered[label] = parsed._replace(text=label.text, unit=parsed.unit or label.unit)
                if match["hfss"] or (match["cst"] and is_cst):
                    solver_numbered.add(label)
            design = block_index, frozenset(label.variation)
            quantity = _get_quantity(unnumbered.get(label, label))
            groups[quantity].setdefault(design, []).append(label)
    numbered_quantities = {_get_quantity(label) for label in unnumbered}
    replacements: dict[Label, Label] = {}
    for quantity, by_design in groups.items():
        members = [label for labels in by_design.values() for label in labels]
        numbered = [label for label in members if label in unnumbered]
        repeated = next((labels for labels in by_design.values() if len(labels) > 1), None)
        if repeated and quantity.kind and solver_numbered.intersection(repeated):
            raise source.make_error(
                None,
                f"{repeated[0].text} and {repeated[1].text} are traces of one quantity, and no "
                "parameter distinguishes them; export the report with its variables, or delete one",
            )
        # A number that all designs share is part of the name, but `V_1_1` is a trace of `V_1`.
        number_varies = len({_get_quantity(label) for label in members}) > 1
        if not repeated and (
            number_varies or quantity in numbered_quantities or solver_numbered & {*numbered}
        ):
            replacements |= {label: unnumbered[label] for label in numbered}
    return [block.replace_labels(replacements) for block in blocks]


def _get_quantity(label: Label) -> Label:
    return Label("", label.stem, label.entry, label.kind, label.form)
