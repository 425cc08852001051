"""The inputs among columns that follow no sweep: they are sampled independently of each other."""

from collections.abc import Sequence

import numpy as np

from rfann_cli.data.column_names import ColumnName
from rfann_cli.data.table import Table
from rfann_cli.io.inference import dependence, patterns

_MAX_CONSECUTIVE_OUTPUTS = 8
_MAX_REFERENCE_COLUMNS = 50
_MAX_UNEXPLAINED_VARIANCE = 0.25
"""Inputs in another order than the file's must predict the outputs at least this well."""
_SIGNIFICANT_MISFIT = 7.0
"""The 0.1% level of `compute_nonuniformity`."""


def find_sampled_inputs(
    table: Table, inputs: Sequence[str], candidates: Sequence[str], has_outputs: bool
) -> list[str]:
    """Return the `candidates` that are inputs besides `inputs`.

    A relation between columns can often be solved for any of them. Several column orders are
    therefore tried, and the file's own is used unless another gives a more plausible sampling plan.
    """
    sample = table.select([*inputs, *candidates]).take(dependence.sample_rows(len(table)))
    search = _SubsetSearch(sample, inputs, candidates, has_outputs)
    in_file_order = search.select_independent(candidates)
    alternatives = [search.select_independent(order) for order in search.list_orders()]
    # Continuous values are never a likelier input than a few levels.
    discrete = {name for name in in_file_order if 2 * search.level_counts[name] < len(sample)}
    # Nor is a result made a further input because it is hard to predict.
    eligible = (
        names
        for names in alternatives
        if names
        and discrete <= set(names)
        and not set(names) > set(in_file_order)
        and search.compute_unexplained_variance(names) < _MAX_UNEXPLAINED_VARIANCE
    )
    best = min(eligible, key=search.compute_misfit, default=in_file_order)
    # Monte Carlo inputs are normal, but so are many results: only the file's order may assume it.
    allowance = sum(
        max(0, search.nonuniformity[name] - dependence.compute_nonnormality(sample[name]))
        for name in in_file_order
    )
    improvement = search.compute_misfit(in_file_order) - allowance - search.compute_misfit(best)
    return best if in_file_order and improvement > _SIGNIFICANT_MISFIT / 2 else in_file_order


class _SubsetSearch:
    """Selects and scores subsets of `candidates` as the independently sampled inputs.

    `has_outputs` says that the table has outputs besides the candidates.
    """

    def __init__(
        self, table: Table, inputs: Sequence[str], candidates: Sequence[str], has_outputs: bool
    ) -> None:
        self.table, self.inputs, self.candidates = table, list(inputs), list(candidates)
        self.has_outputs = has_outputs
        self.nonuniformity = {n: dependence.compute_nonuniformity(table[n]) for n in candidates}
        self.level_counts = {name: len(np.unique(table[name])) for name in candidates}
        self.digit_counts = {name: patterns.count_digits(table[name]) for name in candidates}

    def list_orders(self) -> list[list[str]]:
        """Return orders of the candidates in which the inputs are likely to come first."""
        names = self.candidates
        references = [*self.inputs, *names][:_MAX_REFERENCE_COLUMNS]
        correlations = dependence.compute_correlations(
            self.table.to_matrix(names), self.table.to_matrix(references)
        )
        coupling = dict(zip(names, np.sum(correlations**2, axis=1), strict=True))
        scores = (self.nonuniformity, self.digit_counts, self.level_counts, coupling)
        return [names[::-1], *(sorted(names, key=score.__getitem__) for score in scores)]

    def select_independent(self, order: Sequence[str]) -> list[str]:
        """Return each column in `order` that those selected before it do not predict."""
        selected: list[str] = []
        output_run_length = 0
        for name in order:
            if self._is_output(name, selected, follows_output=output_run_length > 0):
                output_run_length += 1
                if output_run_length == _MAX_CONSECUTIVE_OUTPUTS:
                    break
            else:
                selected.append(name)
                output_run_length = 0
        return selected if self.has_outputs or len(selected) < len(order) else selected[:-1]

    def compute_misfit(self, selected: list[str]) -> float:
        """Return a chi-square distance from independent uniform inputs that explain the rest."""
        if not selected:
            return 0.0
        names = [*self.inputs, *selected][:_MAX_REFERENCE_COLUMNS]
        ranks = dependence.compute_ranks(self.table.to_matrix(names))
        pairs = dependence.compute_correlations(ranks, ranks)[np.triu_indices(len(names), 1)]
        misfit = np.sum(len(self.table) * pairs**2 - 1) + sum(
            self.nonuniformity[name] - 1 for name in selected
        )
        misfit += len(self.table) * self.compute_unexplained_variance(selected)
        # Inputs that were typed are shorter than all results.
        outputs = set(self.candidates) - set(selected)
        shortest_output = min((self.digit_counts[name] for name in outputs), default=0)
        is_rounded = max(self.digit_counts[name] for name in selected) < shortest_output
        return float(misfit) - _SIGNIFICANT_MISFIT * is_rounded

    def compute_unexplained_variance(self, selected: list[str]) -> float:
        """Return the largest fraction of variance that `selected` leave in the first outputs."""
        outputs = [n for n in self.candidates if n not in selected][:_MAX_CONSECUTIVE_OUTPUTS]
        return 1 - min((self._compute_explained_variance(n, selected) for n in outputs), default=1)

    def _compute_explained_variance(self, name: str, selected: list[str]) -> float:
        predictors = [self.table[other] for other in (*self.inputs, *selected)]
        return dependence.compute_explained_variance(self.table[name], predictors)

    def _is_output(self, name: str, selected: list[str], follows_output: bool) -> bool:
        if follows_output and self.nonuniformity[name] > _SIGNIFICANT_MISFIT:
            return True
        if selected and len(self.table) < dependence.MIN_ROWS:
            return self.digit_counts[name] >= max(self.digit_counts[n] for n in selected) + 3
        # Constraints correlate inputs too, so a likely input needs a strong dependence.
        threshold = 0.9 if self.has_outputs else 0.6
        if follows_output or ColumnName.parse(name).is_complex_part:
            threshold = min(threshold, 10 / len(self.table))
        return self._compute_explained_variance(name, selected) > threshold
