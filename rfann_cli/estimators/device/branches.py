"""A device's currents as sums of passive branches, each a `Baseline` that a network corrects.

A current such as `ib` has a branch to each end of the channel. Every branch conducts only along its
voltage, so for any corrections the device is passive, and carries no current without bias.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from rfann_cli.data.table import Array, Table
from rfann_cli.estimators.device.baseline import (
    THERMAL_VOLTAGE,
    Baseline,
    BranchBias,
    Values,
    compute_ramp,
    multiply_matrix,
)
from rfann_cli.graph import Node, affine
from rfann_cli.models.device_settings import Device, TerminalPair
from rfann_cli.models.scaling import Column

AVALANCHE_FRACTION = 0.1  # of the least ratio of a junction's current to the channel's, per volt
MAX_CURRENT_RATIO = 1e-3
MIN_VOLTAGE = 1e-4


@dataclass(frozen=True, eq=False)
class BranchLayout:
    device: Device
    input_names: Sequence[str]

    @property
    def channel_name(self) -> str | None:
        """A transistor's main current. That of a diode is a junction's."""
        return None if self.device.kind == "diode" else self.device.main_current

    @cached_property
    def owners(self) -> dict[TerminalPair, str]:
        """Maps each branch to the current whose constants it has. A channel comes first."""
        device, owners = self.device, dict[TerminalPair, str]()
        for name in sorted(device.currents, key=lambda name: name != self.channel_name):
            pair = device.currents[name]
            for branch in [pair, device.mirror_pair(pair)] if self.channel_name else [pair]:
                if branch not in owners and branch[::-1] not in owners:
                    owners[branch] = name
        return owners

    @cached_property
    def is_channel(self) -> Array:
        return np.array([name == self.channel_name for name in self.owners.values()])

    @cached_property
    def current_matrix(self) -> Array:
        """(currents, branches): a branch is one of the currents, or else flows through several."""
        device = self.device
        currents = device.build_incidence_matrix(device.currents.values(), device.terminals)
        branches = device.build_incidence_matrix(self.owners, device.terminals)
        matches, sums = np.trunc(currents.T @ branches / 2), np.linalg.pinv(currents) @ branches
        return np.where(matches.any(axis=0), matches, sums.round(9))

    def compute_biases(self, x: Values) -> BranchBias:
        """Return the bias of every branch, from the physical inputs `x`.

        A channel's control voltage is measured from the lower of its ends.
        """
        device, is_channel = self.device, self.is_channel[:, None]
        cathodes = [device.common_terminal] if device.kind == "diode" else device.channel
        voltages = np.array([self.get_weights(pair) for pair in self.owners])
        forward = voltages * [[-1 if plus in cathodes else 1] for plus, _ in self.owners]
        rectified = np.where(is_channel, -self.get_weights(device.channel), forward) * device.sign
        linear = is_channel * self.get_weights(device.control) * device.sign
        control = compute_ramp(multiply_matrix(rectified, x)) + multiply_matrix(linear, x)
        return BranchBias(multiply_matrix(voltages, x), control)

    def get_weights(self, pair: TerminalPair) -> Array:
        return self.device.get_input_weights(pair, self.input_names)


@dataclass(frozen=True, eq=False)
class Branches:
    layout: BranchLayout
    baseline: Baseline
    """Each of its fields has a row for each branch."""
    avalanche_ratios: Array
    """Each junction's conductance per ampere in the channel, before any correction."""

    @classmethod
    def fit(
        cls, layout: BranchLayout, currents: Sequence[Column], rows: Table, size_features: Array
    ) -> Self:
        """Fit each current's baseline to `rows`. `size_features` is (parameters, rows)."""
        voltages, controls = layout.compute_biases(rows.to_matrix(layout.input_names))
        owners, baselines, ratios = np.array(list(layout.owners.values())), {}, {}
        for column, coefficients in zip(currents, layout.current_matrix, strict=True):
            name, current = column.name, rows[column.name]
            if name not in owners:  # it is the mirror image of another current
                continue
            has_value = np.isfinite(current)
            selection = np.ix_((owners == name) & (coefficients != 0), has_value)
            baselines[name] = Baseline.fit(
                column,
                current[has_value],
                BranchBias(voltages[selection], controls[selection]),
                size_features[:, has_value],
                has_knee=name == layout.channel_name,
            )
            if layout.channel_name not in (None, name):
                ratio = abs(current) / (abs(rows[layout.channel_name or ""]) + 1e-30)
                least = np.quantile(np.append(ratio[ratio > 0], MAX_CURRENT_RATIO), 0.1)
                ratios[name] = AVALANCHE_FRACTION * min(least, MAX_CURRENT_RATIO)
        stacked = Baseline(*map(np.array, zip(*(baselines[name] for name in owners), strict=True)))
        return cls(layout, stacked, np.array([ratios.get(name, 0.0) for name in owners]))

    def build_currents(
        self, x: Node, sizes: Node, gains: Node, leakages: Node, knees: Node, shifts: Node
    ) -> tuple[Node, Node]:
        """Return the device's currents, and each branch's noise conductance, at the inputs `x`.

        The other arguments have a row for each branch: factors on its whole baseline, its gain, its
        leakage and its knee ratio, and a voltage that is added to its control voltage.
        """
        baseline, (voltages, controls) = self.baseline, self.layout.compute_biases(x)
        overdrives = baseline.compute_overdrive(controls + shifts)
        effective_voltages = baseline.compute_effective_voltage(voltages, overdrives * knees)
        secants = overdrives * gains * (sizes * baseline.gain)
        forward = secants * effective_voltages
        # The noise conductance is forward / noise_voltages, which is 0 / 0 at 0 V.
        knee_overdrives = overdrives * float(self.layout.device.kind == "fet")
        noise_voltages = baseline.compute_effective_voltage(voltages, knee_overdrives)
        ratios = (effective_voltages * noise_voltages + MIN_VOLTAGE**2) / (
            noise_voltages * noise_voltages + MIN_VOLTAGE**2
        )
        conductances = sizes * baseline.leakage
        if self.avalanche_ratios.any():
            magnitude = forward[0] * (voltages[0] / (2 * THERMAL_VOLTAGE)).apply("tanh")
            conductances += magnitude * self.avalanche_ratios
        currents = affine(forward + conductances * leakages * voltages, self.layout.current_matrix)
        return currents, secants * ratios
