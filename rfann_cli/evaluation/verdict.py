"""The verdict on a tested model: its codes, and what makes small errors unproven."""

from collections.abc import Sequence
from enum import StrEnum

import numpy as np

from rfann_cli.data.table import Subset, Table


class Verdict(StrEnum):
    GOOD = "good"
    OVERFITTING = "over-learning"
    UNDERFITTING = "under-learning"
    UNPROVEN = "unproven"


GOOD_ADVICE = "The model is accurate enough on designs that it has not seen."
UNPROVEN_ADVICE = (
    "The model fits these rows, but too few designs among them are new to it. "
    "Keep more for testing with `split.test` or `data.test_files`. "
    "If the designs are grouped too coarsely, set `split.by`."
)


def find_data_limitation(
    table: Table, test_rows: Table, group_columns: Sequence[str], output_names: Sequence[str]
) -> str | None:
    """Return advice if small errors on `test_rows` would not represent the user's data."""
    if exclusion := _find_majority_exclusion(table, group_columns):
        return (
            f"The model fits the remaining rows, but {exclusion}. "
            "Correct the cause, or remove those rows from the data or the input ranges."
        )
    for name in output_names:
        if np.isnan(test_rows[name]).all():
            return (
                f"The model fits these rows, but none of them has a value of {name}. "
                "Add such rows with `split.test` or `data.test_files`."
            )
    return None


def _find_majority_exclusion(table: Table, group_columns: Sequence[str]) -> str | None:
    """Return a clause if most of the rows, designs or test rows were excluded from `table`.

    Rows of another kind, such as DC rows among S-parameters, never were data for these outputs.
    """

    def count_rows(*reasons: str) -> int:
        return sum(each.row_count for each in table.exclusions if each.reason in reasons)

    # A solver that sweeps frequency itself gives many rows for a design, and none if it fails.
    failed_design_count = sum(
        Table(each.points).count_groups(each.points)
        for each in table.exclusions
        if each.reason == "failed_simulation" and len(Table(each.points))
    )
    design_count = table.count_groups(group_columns) if failed_design_count else 0
    test_row_count = int((table.get_subsets() == Subset.TEST).sum())
    unusable_row_count = count_rows("failed_simulation", "non_finite", "no_outputs", "gross_error")
    for noun, excluded_count, remaining_count in [
        ("rows", unusable_row_count, len(table)),
        ("designs", failed_design_count, design_count),
        ("test rows", count_rows("seen_in_training"), test_row_count),
    ]:
        if excluded_count > remaining_count:
            total_count = excluded_count + remaining_count
            return f"{excluded_count:,} of {total_count:,} {noun} were left out"
    return None
