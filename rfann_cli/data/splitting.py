"""The split into training, validation and test subsets, which keeps each design's rows together."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from rfann_cli.data.table import Array, Subset, Table, split_rows_by_group
from rfann_cli.utils.progress import log
from rfann_cli.utils.settings import Fraction, Names, Settings

DEFAULT_FRACTION = 0.15
MIN_TRAINING_DESIGNS = 2
MIN_TEST_DESIGNS = 3  # fewer unseen designs do not show that a model generalizes
MIN_DESIGNS_FOR_VERDICT = 10  # with fewer, holding out MIN_TEST_DESIGNS leaves too few to train on


class Split(Settings):
    by: Names | None = None
    """The columns whose values identify a design; by default the inputs that are not swept."""
    sweep_inputs: Names | None = None
    """The inputs that are operating conditions; by default inferred from sweeps and units."""
    validation: Annotated[Fraction, Field(lt=1)] = DEFAULT_FRACTION
    """The fraction of designs used for validation; with 0, the training designs are used."""
    test: Annotated[Fraction, Field(lt=1)] | None = None
    """The fraction of designs held out for `test`: by default 15% and at least 3 of 10 or more
    designs, or 0 if the data already has test designs."""
    gross_errors: Literal["exclude", "keep"] = "exclude"
    """Whether to exclude rows that have a sentinel such as -9999, or an isolated outlier."""

    @model_validator(mode="after")
    def _check_training_fraction(self) -> Self:
        test = DEFAULT_FRACTION if self.test is None else self.test
        if self.validation + test >= 1:
            raise ValueError(
                f"validation ({self.validation:g}) and test ({test:g}) leave no designs for "
                "training; their sum must be less than 1"
            )
        return self

    def assign_subsets(
        self, table: Table, inputs: Sequence[str], by: Sequence[str], seed: int
    ) -> Array:
        """Return each row's `Subset`, where the columns `by` identify a design.

        Rows that are already in the test subset stay in it.
        """
        is_unassigned = table.get_subsets() != Subset.TEST
        default_test = DEFAULT_FRACTION if is_unassigned.all() else 0
        fractions = {
            Subset.TEST: default_test if self.test is None else self.test,
            Subset.VALIDATION: self.validation,
        }
        rows = table.select([*inputs, *by]).take(is_unassigned)
        groups = rows.label_groups(by)
        order = shuffle_groups(rows, inputs, groups, np.random.default_rng(seed))
        group_subsets, start = np.full(len(order), Subset.TRAINING, np.int8), 0
        max_held_out = min(
            len(order) - MIN_TRAINING_DESIGNS, _count_spare_groups(rows, groups, order)
        )
        min_counts = dict.fromkeys(fractions, 1)
        if self.test is None and len(order) >= MIN_DESIGNS_FOR_VERDICT:
            min_counts[Subset.TEST] = MIN_TEST_DESIGNS
        for subset, fraction in fractions.items():
            requested_count = (
                max(min_counts[subset], round(fraction * len(order))) if fraction else 0
            )
            count = max(0, min(requested_count, max_held_out - start))
            if requested_count and not count:
                log.warning("too few designs (%d) for a %s set", len(order), subset.name.lower())
            group_subsets[order[start : start + count]] = subset
            start += count
        subsets = np.full(len(table), Subset.TEST, np.int8)
        subsets[is_unassigned] = group_subsets[groups]
        return subsets


def _count_spare_groups(table: Table, groups: Array, order: Array) -> int:
    """Return how many groups from the start of `order` can go without losing a text option."""
    positions = np.argsort(order)[groups]
    last_positions = (
        positions[rows].max() for name in table.options for rows in split_rows_by_group(table[name])
    )
    return int(min(last_positions, default=len(order)))


def shuffle_groups(
    table: Table, inputs: Sequence[str], groups: Array, rng: np.random.Generator
) -> Array:
    """Return the labels in `groups` in random order, ending with some that span each input's range.

    Those last groups stay in training, so that held-out designs lie inside the training range.
    The range of a text input is all of its options.
    """
    ranks = rng.permutation(groups.max() + 1)
    is_extreme = np.zeros(len(ranks), bool)
    for name in inputs:
        values = table[name]
        for extreme in np.unique(values) if name in table.options else (values.min(), values.max()):
            candidates = groups[table[name] == extreme]
            if not is_extreme[candidates].any():
                is_extreme[candidates[np.argmax(ranks[candidates])]] = True
    return np.lexsort([ranks, is_extreme])
