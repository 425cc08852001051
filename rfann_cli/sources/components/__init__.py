"""Built-in components. On arrays: `COMPONENTS["mesfet"](vgs=-1, vds=5, freq=freq)["S21"]`."""

from pathlib import Path
from typing import Literal

import numpy as np

from rfann_cli.data.table import Table
from rfann_cli.sources.base import Source
from rfann_cli.sources.components.filter import FILTER
from rfann_cli.sources.components.mesfet import MESFET
from rfann_cli.sources.components.microstrip import MICROSTRIP
from rfann_cli.sources.components.spiral import SPIRAL
from rfann_cli.utils.errors import SettingError
from rfann_cli.utils.units import format_quantity

COMPONENTS = {"mesfet": MESFET, "microstrip": MICROSTRIP, "spiral": SPIRAL, "filter": FILTER}

_MAX_RATIO_TO_DEFAULT = 1e4  # for an input without a unit


class BuiltInComponent(Source):
    """Data from one of rfann's closed-form components."""

    component: Literal["mesfet", "microstrip", "spiral", "filter"]
    """The component's name. Inputs that the config omits take its defaults."""

    def simulate(self, samples: Table, run_directory: Path) -> Table:
        component = COMPONENTS[self.component]
        for name in samples.columns:
            self._check_unit(samples, name)
        return samples.assign(component(**samples.columns), component.units)

    def _check_unit(self, samples: Table, name: str) -> None:
        default, expected_unit, _ = COMPONENTS[self.component].get_parameter(name)
        if name in samples.options:
            raise SettingError(f"inputs.{name}", f"is text, but {self.component} takes a number")
        unit = samples.units.get(name, "")
        if unit not in ("", expected_unit):
            problem = (
                f"is in {unit}, but {self.component} takes {expected_unit or 'a plain number'}"
            )
            raise SettingError(f"inputs.{name}", problem)
        # A width of 300 without a unit would be 300 m, so the unit was almost certainly omitted.
        max_value = np.abs(samples[name]).max(initial=0)
        ratio = max_value / abs(default)
        is_plausible = ratio == 0 or 1 / _MAX_RATIO_TO_DEFAULT < ratio < _MAX_RATIO_TO_DEFAULT
        if expected_unit and not unit and not is_plausible:
            raise SettingError(
                f"inputs.{name}",
                f"has no unit, so {max_value:g} means {max_value:g} {expected_unit}, far from the "
                f"default of {format_quantity(default, expected_unit)}; give its unit",
            )
