"""The `loss:` section: regularization, the robust loss and sample weights."""

import re
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from rfann_cli.data.column_names import FREQUENCY, ColumnName
from rfann_cli.data.table import Array, Table
from rfann_cli.io.derived_outputs import resolve_outputs
from rfann_cli.rf.figures import Quantity, Resolver
from rfann_cli.training.figure_loss import linearize_figure
from rfann_cli.utils.errors import SettingError
from rfann_cli.utils.settings import Fraction, Names, Number, Settings, with_unit

SETTING_KEY = "loss.weights"

Frequency = Annotated[float, with_unit("Hz")]


class WeightRule(Settings):
    weight: Annotated[Number, Field(ge=0)]
    """The factor on these squared errors; where entries overlap, their factors multiply."""
    outputs: Names = ()
    """The outputs that it applies to, such as `S21`, or figures such as `Q`; by default all."""
    band: tuple[Frequency, Frequency] | None = None
    """The frequency range that it applies to; by default all."""

    def compute_mask(self, output_names: list[str], rows: Table) -> Array:
        """Return where the rule multiplies the weight of an output, as (outputs, rows)."""
        is_selected = np.full(len(output_names), not self.outputs)
        for name in self.outputs:
            is_selected |= [_is_selected_by(name, output_name) for output_name in output_names]
        return np.outer(is_selected, self.find_rows_in_band(rows))

    def find_rows_in_band(self, rows: Table) -> Array:
        if not self.band:
            return np.ones(len(rows), bool)
        if FREQUENCY not in rows:
            raise SettingError(SETTING_KEY, f"`band` needs a {FREQUENCY} column in the data")
        return (rows[FREQUENCY] >= min(self.band)) & (rows[FREQUENCY] <= max(self.band))

    def resolve_figures(self, output_names: list[str], resolver: Resolver) -> list[Quantity]:
        """Return the quantities of the names in `outputs` that are not outputs of the model."""
        names = [n for n in self.outputs if not any(_is_selected_by(n, o) for o in output_names)]
        quantities = resolve_outputs(resolver, names, SETTING_KEY)
        for name, quantity in quantities.items():
            if quantity.needs_sweep:
                problem = f"{name} depends on a whole sweep; weight a figure such as Q in a band"
                raise SettingError(SETTING_KEY, problem)
            if set(output_names).isdisjoint(quantity.column_names):
                raise SettingError(SETTING_KEY, f"{name} does not depend on the outputs")
        return list(quantities.values())


class Loss(Settings):
    regularisation: Literal["bayesian", "none"] | Annotated[Number, Field(gt=0)] | None = None
    """The penalty on large weights; a number is an L2 strength. Only `kind: auto` has a default."""
    huber: Annotated[Fraction, Field(gt=0)] | None = None
    """The error, as a fraction of the range, beyond which the loss grows linearly: `1%`."""
    weights: tuple[WeightRule, ...] = ()
    """More or less weight for some outputs or bands."""

    def compute_sample_weight(self, output_names: list[str], rows: Table) -> Array:
        """Return the weight of each squared residual, as (outputs, rows)."""
        sample_weight = np.ones((len(output_names), len(rows)))
        for rule in self.weights:
            sample_weight[rule.compute_mask(output_names, rows)] *= rule.weight
        return sample_weight

    def linearize_figures(self, output_names: list[str], rows: Table, resolver: Resolver) -> Array:
        """Return G, as (figures, outputs, rows), for the figures that `weights` names.

        If r is a row's residuals in physical units, each figure adds (G r)^2 to a loss that is the
        sum of (r / range)^2 over the outputs.
        """
        gradients = []
        for rule in self.weights:
            is_in_band = rule.find_rows_in_band(rows)
            for quantity in rule.resolve_figures(output_names, resolver):
                gradient = np.zeros((len(output_names), len(rows)))
                gradient[:, is_in_band] = linearize_figure(
                    quantity, output_names, rows.take(is_in_band)
                )
                gradients.append(np.sqrt(rule.weight) * gradient)
        return np.reshape(gradients, (len(gradients), len(output_names), len(rows)))

    def check_weights(self, output_names: list[str], rows: Table) -> None:
        """Raise SettingError if a rule applies to no row, or if all sample weights are zero."""
        for rule in self.weights:
            if rule.band and not rule.find_rows_in_band(rows).any():
                band = f"{min(rule.band):g} Hz to {max(rule.band):g} Hz"
                message = f"no row lies in the band {band}; give its ends with units"
                raise SettingError(SETTING_KEY, message)
        if self.weights and not self.compute_sample_weight(output_names, rows).any():
            raise SettingError(SETTING_KEY, "every weight is 0, so the loss is always 0")


def _is_selected_by(name: str, output_name: str) -> bool:
    """Return whether `name` is that output, or its complex quantity (`S21`) or matrix (`S`)."""
    output = ColumnName.parse(output_name)
    is_prefix = bool(re.fullmatch(rf"{re.escape(name)}[\d_]*", output.quantity))
    return name == output_name or (output.is_complex_part and is_prefix)
