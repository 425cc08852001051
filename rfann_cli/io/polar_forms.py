"""Inferring whether a magnitude is linear or in dB, and a phase in degrees or radians."""

from collections.abc import Sequence

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.io.labels import Label, LabeledColumn, make_column_names
from rfann_cli.io.source_file import SourceFile
from rfann_cli.io.value_parsing import parse_unit

_FORMS_BY_UNIT = {"mag": {"dB": "db", "": "mag"}, "deg": {"deg": "deg", "rad": "rad"}}
_MAX_EVIDENCE_MAGNITUDE = 400
"""Values of larger magnitude may be markers for missing data, such as -9999."""
_MAX_RADIANS = 6.3
"""One full turn, with an allowance for rounding."""
_MAX_DEGREES = 361
_MIN_WRAP_STEP = 300
"""A step between adjacent rows that is most of a turn in degrees."""
_MIN_DEGREES_EVIDENCE = 45
"""Seven turns in radians. An electrical length that was computed often has fewer."""


def infer_forms(source: SourceFile, columns: Sequence[LabeledColumn]) -> dict[Label, Label]:
    """Map each label that states no unit, such as `S21_Magnitude`, to one with its actual form.

    A tool uses one word for one form, so all columns with the same `form_word` count as evidence.
    """
    groups: dict[str, list[LabeledColumn]] = {}
    for label, values in columns:
        is_ambiguous = label.form == "deg" or (label.form == "mag" and label.kind == "S")
        if is_ambiguous and label.form_word and not label.unit and np.isrealobj(values):
            evidence = values[np.abs(values) <= _MAX_EVIDENCE_MAGNITUDE]
            groups.setdefault(label.form_word, []).append((label, evidence))
    resolved: dict[Label, Label] = {}
    for word, group in groups.items():
        stated = {label: form for label, _ in group if (form := _get_stated_form(source, label))}
        unstated = [
            (label, values) for label, values in group if label not in stated and values.any()
        ]
        forms = dict(stated)
        if unstated:
            infer_form = _infer_phase_form if group[0][0].form == "deg" else _infer_magnitude_form
            form = infer_form(source, unstated, set(stated.values()))
            forms |= {label: form for label, _ in group if label not in stated}
            source.inferred_forms[word] = form, unstated[0][0].text
        resolved |= {label: label._replace(form=form) for label, form in forms.items()}
    return resolved


def check_consistent_forms(sources: Sequence[SourceFile]) -> None:
    """Raise if a heading was inferred to be in dB in one of `sources`, and linear in another."""
    inferences = [(source, *item) for source in sources for item in source.inferred_forms.items()]
    db_sources = {word: source for source, word, (form, _) in inferences if form == "db"}
    for source, word, (form, heading) in inferences:
        if form == "mag" and word in db_sources:
            cause = f"magnitudes are in dB in {db_sources[word].path}, but not negative here"
            raise source.make_error(None, f"{cause}: {_format_magnitude_error(heading)}")


def _get_stated_form(source: SourceFile, label: Label) -> str | None:
    """Return the form that the `units` option implies for the column of `label`."""
    unit = source.select_unit(make_column_names([label])[0], label)
    conversion = None if unit is None else parse_unit(unit)
    return _FORMS_BY_UNIT[label.form].get(conversion[1]) if conversion else None


def _infer_phase_form(
    source: SourceFile, columns: Sequence[LabeledColumn], stated_forms: set[str]
) -> str:
    """Return deg or rad for `columns`. `stated_forms` are those of columns with the same word."""
    heading = columns[0][0].text
    if len(stated_forms) == 1:
        return next(iter(stated_forms))
    if any(_is_in_degrees(values) for _, values in columns):
        source.add_note(f"read {heading} as degrees, since the phases are implausible as radians")
        return "deg"
    raise source.make_error(
        None,
        f"{heading} has no unit, and its values may be in radians or degrees; "
        f"give --unit '{heading}=rad' or '{heading}=deg' (in a config, under units)",
    )


def _is_in_degrees(phases: Array) -> bool:
    """Return whether `phases` can be neither wrapped nor unwrapped radians.

    Unwrapped radians have any magnitude, but start within one turn of zero, and change by less
    than a turn from row to row.
    """
    magnitudes, steps = np.abs(phases), np.abs(np.diff(phases))
    if magnitudes.max() < _MIN_DEGREES_EVIDENCE:
        return False
    if magnitudes.min() > _MAX_RADIANS:
        return True
    is_wrapped = steps.max() > _MIN_WRAP_STEP and np.ptp(phases) < _MAX_DEGREES
    return bool(is_wrapped or np.median(steps) > _MAX_RADIANS)


def _infer_magnitude_form(
    source: SourceFile, columns: Sequence[LabeledColumn], stated_forms: set[str]
) -> str:
    """Return db or mag for `columns`. `stated_forms` are those of columns with the same word."""
    negative = [label for label, values in columns if _is_negative(values)]
    within_unity = [label for label, values in columns if 0 <= np.median(values) <= 1]
    within_unity = [label for label in within_unity if label not in negative]
    if negative and not within_unity:
        source.add_warning(
            f"read {negative[0].text} and headings like it as dB, since it is negative"
        )
        return "db"
    if not negative and len(stated_forms) == 1:
        return next(iter(stated_forms))
    # Analyzers and CST also label dB as "Magnitude"; mag() and abs() are linear functions.
    if not negative and (within_unity or columns[0][0].form_word != "magnitude"):
        return "mag"
    raise source.make_error(
        None, _format_magnitude_error((within_unity[0] if negative else columns[0][0]).text)
    )


def _format_magnitude_error(heading: str) -> str:
    return (
        f"{heading} has no unit, and may be in dB or linear; "
        f"give --unit '{heading}=dB' or '{heading}=linear' (in a config, under units)"
    )


def _is_negative(values: Array) -> bool:
    """Return whether `values` are too negative for a linear magnitude with noise around zero."""
    return bool(np.median(values) < 0 or (values < -1).any())
