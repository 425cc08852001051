"""The curves by which a kind of part is judged, grouped into plots for the report and explorer."""

import string

from rfann_cli.evaluation.parts import Part
from rfann_cli.rf.figures import Quantity

MAX_CURVES_PER_PLOT = 4
Curves = dict[str, Quantity]
"""The quantities of one plot, by name. They have one unit."""


def group_part_curves(part: Part) -> dict[str, Curves]:
    """Return the quantities of `part` that vary with frequency, by the title of their plot."""
    plots: dict[str, Curves] = {}
    for criterion in part.criteria:
        if not (criterion.quantities[0].is_per_design or criterion.quantities[0].is_complex):
            curves = plots.setdefault(criterion.title.rstrip(string.digits), {})
            curves |= zip(criterion.names, criterion.quantities, strict=True)
    magnitudes = {n: q for curves in plots.values() for n, q in curves.items() if q.unit == "dB"}
    if 0 < len(magnitudes) <= MAX_CURVES_PER_PLOT:
        others = {title: c for title, c in plots.items() if magnitudes.keys().isdisjoint(c)}
        plots = {"Magnitude": magnitudes, **others}
    return {title: dict(list(c.items())[:MAX_CURVES_PER_PLOT]) for title, c in plots.items()}
