"""The `device:` section: terminals, branches and series elements."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from rfann_cli.data.column_names import format_derivative_name
from rfann_cli.data.table import Array, Table
from rfann_cli.utils.settings import Names, Settings, with_unit

TerminalPair = tuple[str, str]


class Thermal(Settings):
    """A thermal node, which feeds the dissipated power back to the temperature input."""

    resistance: Annotated[PositiveFloat, with_unit("K/W")] | None = None
    """From the device to ambient in the circuit; by default `data_resistance`."""
    capacitance: Annotated[PositiveFloat, with_unit("J/K")] | None = None
    """By default such that the time constant is `device.dispersion`, or 1 us."""
    data_resistance: Annotated[NonNegativeFloat, with_unit("K/W")] | None = None
    """The resistance whose heating the data already contains: 0 for pulsed or isothermal data.
    By default it is fitted to the difference between the DC curves and the S-parameters."""


class Noise(Settings):
    gamma: PositiveFloat = 1.0
    """A factor on the noise power of the main current, before any fit to noise parameters."""
    kf: NonNegativeFloat = 0.0
    """Flicker noise is kf I^af / f, for the drain, base or diode current I at the central size.
    If it is 0, it is fitted where noise parameters show it."""
    af: PositiveFloat = 1.0
    """The exponent of the current in the flicker noise."""


class Device(Settings):
    """The `device:` section. A bare name is short for `{kind: name}`, which implies the rest."""

    kind: Literal["fet", "bjt", "diode"] = "fet"
    """Gives the terminals' default names, and the form of the currents between them."""
    terminals: Names = ()
    """The pins in order: drain, gate, source; collector, base, emitter; or anode, cathode. Any
    further ones, such as the bulk, follow. The source, emitter or cathode is the common one."""
    voltages: dict[str, TerminalPair] = Field(default_factory=dict)
    """The terminals of an input, plus first, where its name (`vgs`, `vg`) does not give them."""
    currents: dict[str, TerminalPair] = Field(default_factory=dict)
    """The terminals that a current enters and leaves by, where its name (`id`) does not say."""
    charges: dict[str, TerminalPair] = Field(default_factory=dict)
    """The terminals of a charge, plus first, where its name (`qg`, `qgd`) does not give them."""
    slopes: dict[str, TerminalPair] = Field(default_factory=dict)
    """Columns that are an output's derivative by a voltage, as in `cgg: [qg, vgs]`."""
    ports: Names = ()
    """The terminal at each port of the S-parameters; by default the gate, then the drain."""
    resistances: dict[str, Annotated[NonNegativeFloat, with_unit("ohm")]] = Field(
        default_factory=dict
    )
    """The resistance in series with a terminal. With neither this nor `inductances`, both are
    fitted to the S-parameters."""
    inductances: dict[str, Annotated[NonNegativeFloat, with_unit("H")]] = Field(
        default_factory=dict
    )
    """The inductance in series with a terminal."""
    dispersion: Annotated[NonNegativeFloat, with_unit("s")] | None = None
    """The time constant of self-heating or traps, with which currents relax from their RF to
    their DC values; 0 for none. By default 1 us if the data shows such a difference."""
    polarity: Literal["n", "p"] | None = None
    """`n` if a positive gate or base voltage turns the device on. By default as in the data."""
    symmetric: bool | Literal["currents"] | None = None
    """Whether a FET's source and drain are interchangeable; `currents` exempts the charges. By
    default true, as far as the data does not contradict it."""
    temperature: str | Literal[False] | None = None
    """The input that follows the circuit's temperature, or `false` for none. By default it is the
    one in K or degC, or named `temp` or `temperature`."""
    thermal: Thermal | None = None
    """Adds a thermal pin; `{}` takes its values from the data."""
    noise: Noise = Field(default_factory=Noise)
    """The noise sources, where noise parameters among the outputs do not determine them."""

    @model_validator(mode="before")
    @classmethod
    def _expand_bare_name(cls, value: Any) -> Any:
        return {"kind": value} if isinstance(value, str) else value

    @property
    def common_terminal(self) -> str:
        """The common terminal: the source, emitter or cathode."""
        return self.terminals[1 if self.kind == "diode" else 2]

    @property
    def channel(self) -> TerminalPair:
        """The drain, collector or anode, and the common terminal."""
        return self.terminals[0], self.common_terminal

    @property
    def control(self) -> TerminalPair:
        """The terminals whose voltage turns the device on."""
        return self.channel if self.kind == "diode" else (self.terminals[1], self.common_terminal)

    @property
    def sign(self) -> int:
        """The sign of the forward voltages."""
        return -1 if self.polarity == "p" else 1

    @property
    def main_current(self) -> str | None:
        """The name of the current between the terminals of `channel`."""
        names = (name for name, pair in self.currents.items() if set(pair) == set(self.channel))
        return next(names, None)

    @property
    def channel_current(self) -> str | None:
        """The name of the current that is zero at zero voltage across it; None for a BJT."""
        return None if self.kind == "bjt" else self.main_current

    @property
    def port_voltages(self) -> list[str]:
        """The voltages that a signal at the ports modulates."""
        return [name for name, pair in self.voltages.items() if set(pair) & set(self.ports)]

    @property
    def rf_to_dc_currents(self) -> dict[str, str]:
        """With dispersion, maps each high-frequency current, such as `id_rf`, to its DC current."""
        return {f"{name}_rf": name for name in self.currents if self.dispersion}

    @property
    def heat_coefficients(self) -> dict[str, str]:
        """With dispersion, maps each derivative by the mean power to its RF current or charge."""
        rf_names = {dc: rf for rf, dc in self.rf_to_dc_currents.items()}
        names = [*self.currents, *self.charges] if self.dispersion else []
        return {f"{name}_heat": rf_names.get(name, name) for name in names}

    @property
    def power_matrix(self) -> Array:
        """W, as (currents, voltages), such that the dissipated power is currents @ W @ voltages."""
        return np.array(
            [self.get_input_weights(p, list(self.voltages)) for p in self.currents.values()]
        )

    @property
    def rf_currents(self) -> dict[str, TerminalPair]:
        """The currents that determine the S-parameters at high frequency."""
        rf_currents = {rf: self.currents[dc] for rf, dc in self.rf_to_dc_currents.items()}
        return rf_currents or self.currents

    @property
    def conductances(self) -> dict[str, TerminalPair]:
        """Maps `gm` and `gds` to the (current, voltage) that each is the derivative of."""
        drain, gate = self.terminals[:2]
        names = {(gate, self.common_terminal): "gm", (drain, self.common_terminal): "gds"}
        if self.kind != "fet" or not self.channel_current:
            return {}
        return {
            names[pair]: (self.channel_current, v)
            for v, pair in self.voltages.items()
            if pair in names
        }

    def build_incidence_matrix(
        self, pairs: Iterable[TerminalPair], terminals: Iterable[str]
    ) -> Array:
        """Return a (terminals, pairs) matrix: 1 at a pair's plus terminal, -1 at its minus."""
        pairs = list(pairs)
        return np.array([[(t == a) - (t == b) for a, b in pairs] for t in terminals], float)

    def get_branch_voltage_weights(self, current: str | None) -> Array:
        """Return w such that the voltage across `current` is w @ voltages, or else zeros."""
        if current not in self.currents:
            return np.zeros(len(self.voltages))
        incidence = self.build_incidence_matrix(self.voltages.values(), self.terminals)
        branch = self.build_incidence_matrix([self.currents[current]], self.terminals)[:, 0]
        weights: Array = np.linalg.lstsq(incidence, branch)[0].round()
        return weights * np.array_equal(incidence @ weights, branch)

    def get_input_weights(self, pair: TerminalPair, input_names: Sequence[str]) -> Array:
        """Return w such that the voltage across `pair` is w @ inputs.

        A terminal that no input drives is at the potential of the common one.
        """
        terminals = [terminal for terminal in self.terminals if terminal != self.common_terminal]
        incidence = self.build_incidence_matrix(self.voltages.values(), terminals)
        weights = np.linalg.pinv(incidence) @ self.build_incidence_matrix([pair], terminals)[:, 0]
        by_name = dict(zip(self.voltages, weights.round(9), strict=True))
        return np.array([by_name.get(name, 0.0) for name in input_names])

    def compute_power(self, values: Mapping[str, Array]) -> Array:
        """Return the dissipated power, from `values` of the voltages and the currents."""
        voltages, currents = (
            np.array([values[n] for n in names]) for names in (self.voltages, self.currents)
        )
        return np.asarray((currents * (self.power_matrix @ voltages)).sum(axis=0))

    def get_mirror_direction(self, input_names: Sequence[str]) -> Array:
        """Return m such that exchanging source and drain changes the inputs by -m vds."""
        pairs = [self.voltages.get(name, ("", "")) for name in input_names]
        drain, source = self.build_incidence_matrix(pairs, self.channel)
        direction: Array = drain - source
        return direction

    def mirror_to_forward(self, x: Array, input_names: Sequence[str]) -> Array:
        """Return the inputs `x`, with source and drain exchanged in the rows of reverse bias."""
        voltage = self.get_input_weights(self.channel, input_names) @ x
        reverse_voltage = np.where(self.sign * voltage < 0, voltage, 0)
        return x - np.outer(self.get_mirror_direction(input_names), reverse_voltage)

    def mirror_pair(self, pair: TerminalPair) -> TerminalPair:
        """Return `pair` with source and drain exchanged."""
        exchanged = dict(zip(self.channel, self.channel[::-1], strict=True))
        return exchanged.get(pair[0], pair[0]), exchanged.get(pair[1], pair[1])

    def find_derivative_columns(self, table: Table) -> dict[str, TerminalPair]:
        """Map each column like `dqg_dvd` that has values in `table` to its (output, voltage)."""
        pairs = [
            (y, x)
            for y in [*self.currents, *self.charges, *self.rf_to_dc_currents]
            for x in self.voltages
        ]
        names = {format_derivative_name(*pair): pair for pair in pairs}
        return {n: pair for n, pair in names.items() if n in table and np.isfinite(table[n]).any()}

    def compute_series_impedance(self, freq: ArrayLike) -> Array:
        """Return Z = R + j 2 pi freq L of the series elements, as (..., ports, ports)."""

        def build_matrix(values: dict[str, float]) -> Array:
            return np.diag([values.get(t, 0.0) for t in self.ports]) + values.get(
                self.common_terminal, 0.0
            )

        s = 2j * np.pi * np.asarray(freq)
        return build_matrix(self.resistances) + np.multiply.outer(s, build_matrix(self.inductances))

    def convert_derivatives_to_s(
        self, derivatives: Mapping[tuple[str, str], Array], freq: ArrayLike, reference: float
    ) -> Array:
        """Return S as (rows, ports, ports), from derivatives by (output, voltage); 0 if absent.

        With s = j 2 pi freq and the dispersion's time constant tau, the conductance matrix is
        G = G_rf + (G_dc - G_rf) / (1 + s tau), and the intrinsic currents are (G + s C) V.
        """
        voltage_incidence = self.build_incidence_matrix(self.voltages.values(), self.ports)
        zeros = np.zeros(np.broadcast_shapes(*map(np.shape, derivatives.values())))

        def compute_port_matrix(branches: dict[str, TerminalPair]) -> Array:
            jacobian = [
                [derivatives.get((y, x), 0) + zeros for x in self.voltages] for y in branches
            ]
            incidence = self.build_incidence_matrix(branches.values(), self.ports)
            matrix: Array = incidence @ np.moveaxis(np.array(jacobian), -1, 0) @ voltage_incidence.T
            return matrix

        s = 2j * np.pi * np.reshape(freq, (-1, 1, 1))
        g_rf, g_dc = compute_port_matrix(self.rf_currents), compute_port_matrix(self.currents)
        g = g_rf + (g_dc - g_rf) / (1 + s * (self.dispersion or 0))
        # The intrinsic currents and voltages for a unit change in each input voltage.
        current = g + s * compute_port_matrix(self.charges)
        voltage = np.eye(len(self.ports)) - self.compute_series_impedance(0) @ g
        return self.compute_s_parameters(current, voltage, np.ravel(freq), reference)

    def compute_s_parameters(
        self, current: Array, voltage: Array, freq: ArrayLike, reference: float
    ) -> Array:
        """Return S = (V - R I) (V + R I)^-1 of the device with its series elements Z.

        `current` I and `voltage` are those of the intrinsic ports, as (..., ports, excitations).
        V is `voltage` + Z I, and R is `reference`.
        """
        port_voltage = voltage + self.compute_series_impedance(freq) @ current
        s: Array = (port_voltage - reference * current) @ np.linalg.inv(
            port_voltage + reference * current
        )
        return s
