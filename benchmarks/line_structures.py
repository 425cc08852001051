"""Closed-form electrically long structures, which share no code with the line model.

Each function maps frequencies in Hz and a design to S at 50 ohm, as (frequencies, ports, ports).
"""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.stats import qmc

from rfann_cli.data.table import Array
from rfann_cli.rf import ports

SPEED_OF_LIGHT, REFERENCE = 299_792_458.0, 50.0


class Structure(NamedTuple):
    simulate: Callable[..., Array]
    ranges: dict[str, tuple[float, float]]
    frequencies: Array
    design_count: int
    noise: float = 0.0

    def draw_designs(self, seed: int) -> Array:
        """Return a Latin hypercube sample, as (designs, inputs)."""
        sample = qmc.LatinHypercube(len(self.ranges), rng=seed).random(self.design_count)
        return np.asarray(qmc.scale(sample, *np.transpose(list(self.ranges.values()))))

    def compute_columns(self, designs: Array) -> tuple[dict[str, Array], dict[str, Array]]:
        """Return the input columns and the complex entries of S, with a row for each frequency."""
        s = np.vstack([self.simulate(self.frequencies, *design) for design in designs])
        noise = np.random.default_rng(0).normal(0, self.noise, (2, *s.shape))
        repeated = np.repeat(designs, len(self.frequencies), axis=0).T
        inputs = dict(zip(self.ranges, repeated, strict=True))
        inputs["freq"] = np.tile(self.frequencies, len(designs))
        return inputs, ports.from_matrices(s + noise[0] + 1j * noise[1])


def build_abcd(a: Array | float, b: Array | float, c: Array | float, d: Array | float) -> Array:
    return np.moveaxis(np.reshape(np.broadcast_arrays(a, b, c, d), (2, 2, -1)), -1, 0)


def build_series(impedance: Array) -> Array:
    return build_abcd(1, impedance, 0, 1)


def build_shunt(admittance: Array) -> Array:
    return build_abcd(1, 0, admittance, 1)


def build_line(gamma: Array, impedance: Array | float) -> Array:
    cosh, sinh = np.cosh(gamma), np.sinh(gamma)
    return build_abcd(cosh, impedance * sinh, sinh / impedance, cosh)


def cascade(*blocks: Array) -> Array:
    """Return S of ABCD matrices in cascade, with the near ports first."""
    chain = reduce(np.matmul, blocks)
    (a, b), (c, d) = (np.split(rows, 2, axis=2) for rows in np.split(chain, 2, axis=1))
    b, c = b / REFERENCE, c * REFERENCE
    transmission = 2 * np.linalg.inv(a + b + c + d)
    near, far = (a + b - c - d) @ transmission / 2, -transmission @ (a - b + c - d) / 2
    return np.block([[near, transmission.mT], [transmission, far]])


def compute_dielectric(s: Array, loss_tangent: float) -> Array:
    """Return the Djordjevic-Sarkar permittivity, relative to that at infinite frequency."""
    return 1 + 2 / np.pi * loss_tangent * np.log((6e12 + s) / (6e4 + s))


def compute_microstrip(width: float, height: float, permittivity: float) -> tuple[float, float]:
    """Return the impedance and the effective permittivity."""
    ratio = width / height
    effective = (permittivity + 1) / 2 + (permittivity - 1) / 2 / np.sqrt(1 + 12 / ratio)
    return 60 / np.sqrt(effective) * np.log(6.5 / ratio + np.sqrt(1 + 4 / ratio**2)), effective


def build_trace(freq: Array, length: float, width: float, permittivity: float = 3.7) -> Array:
    """Return a causal microstrip on 0.2 mm, with skin effect and a loss tangent of 0.008."""
    s, (impedance, effective) = (
        2j * np.pi * freq + 1e-3,
        compute_microstrip(width, 2e-4, permittivity),
    )
    slowness = np.sqrt(effective) / SPEED_OF_LIGHT
    z = s * impedance * slowness + np.sqrt(1e-6 + 2.2e-14 * s) / width
    y = s * slowness / impedance * compute_dielectric(s, 0.008)
    return build_line(np.sqrt(z) * np.sqrt(y) * length, np.sqrt(z) / np.sqrt(y))


def simulate_pads(freq: Array, length: float, width: float, pad: float) -> Array:
    """A mismatched trace between bond wires and pads."""
    s = 2j * np.pi * freq
    wire, shunt = build_series(s * 0.25e-9 + 0.2), build_shunt(s * (3e-14 + 4e-7 * pad**2))
    return cascade(wire, shunt, build_trace(freq, length, width), shunt, wire)


def simulate_bend(freq: Array, first: float, second: float, radius: float, width: float) -> Array:
    """Two arms, and a corner that reflects less as its radius grows."""
    arc, corner = (
        np.pi / 4 * radius,
        build_shunt(2j * np.pi * freq * 1e-10 * width**2 / (width + 0.2 * radius)),
    )
    return cascade(
        build_trace(freq, first + arc, width), corner, build_trace(freq, second + arc, width)
    )


def simulate_steps(freq: Array, lead: float, length: float, width: float) -> Array:
    """A trace of another impedance between two leads."""
    sections = [(lead, 4e-4), (length, width), (0.03, 4e-4)]
    return cascade(*(build_trace(freq, *section) for section in sections))


def simulate_dispersive(freq: Array, length: float, width: float) -> Array:
    """A microstrip as textbooks give it: dispersion and loss that are not quite causal."""
    impedance, static = compute_microstrip(width, 6.35e-4, 9.8)
    ratio = (0.6 + 0.009 * impedance) * (freq * 8e-7 * np.pi * 6.35e-4 / impedance) ** 2
    beta = 2 * np.pi * freq * np.sqrt(9.8 - (9.8 - static) / (1 + ratio)) / SPEED_OF_LIGHT
    alpha = 2.6e-7 * np.sqrt(freq) / (width * impedance) + 0.001 * beta
    return cascade(build_line((alpha + 1j * beta) * length, impedance))


def simulate_bus(freq: Array, length: float, spacing: float, count: int = 8) -> Array:
    """Coupled microstrips, whose modes have different speeds."""
    return cascade(build_bus(freq, length, spacing, np.ones(count)))


def build_bus(freq: Array, length: float, spacing: float, impedance_ratios: Array) -> Array:
    s, count = 2j * np.pi * freq[:, None, None] + 1e-3, len(impedance_ratios)
    distances = abs(np.subtract.outer(np.arange(count), np.arange(count)))
    inductance = 3.3e-7 * (0.45 / (1 + spacing / 1.2e-4)) ** np.sqrt(distances**1.6)
    inductance *= np.sqrt(np.outer(impedance_ratios, impedance_ratios))
    mutual = (distances == 1) * 2.2e-11 * np.exp(-spacing / 2e-4)
    capacitance = np.diag(1.05e-10 / impedance_ratios + 0.7 * mutual.sum(axis=1)) - mutual
    z = length * (s * inductance + (4 + 6e-4 * np.sqrt(s)) * np.eye(count))
    y = length * s * capacitance * compute_dielectric(s, 0.01)
    squares, vectors = np.linalg.eig(z @ y)
    gamma, inverse = np.sqrt(squares)[:, None], np.linalg.inv(vectors)
    cosh, sinc = vectors * np.cosh(gamma) @ inverse, vectors * (np.sinh(gamma) / gamma) @ inverse
    return np.block([[cosh, sinc @ z], [y @ sinc, cosh.mT]])


def simulate_filter(freq: Array, feed: float, scale: float, bandwidth: float) -> Array:
    """A third-order band-pass filter at 5 GHz / `scale` between long feeds."""
    ratio = freq * scale / 5e9
    detuning = (1j * (ratio - 1 / ratio) + 1 / 150) / bandwidth
    outer, inner = (
        build_shunt(1.03 * detuning / REFERENCE),
        build_series(1.15 * detuning * REFERENCE),
    )
    return cascade(
        build_trace(freq, feed, 4e-4),
        outer,
        inner,
        outer,
        build_trace(freq, 0.6 * feed + 0.03, 4e-4),
    )


def simulate_antenna(freq: Array, feed: float, scale: float) -> Array:
    """A resonant one-port at the end of a long feed."""
    ratio = freq * scale / 5e9
    load = 70 / (1 + 12j * (ratio - 1 / ratio)) + 2j * np.pi * freq * 4e-10
    (a, b), (c, d) = np.moveaxis(build_trace(freq, feed, 4e-4), 0, -1)
    impedance = (a * load + b) / (c * load + d)
    return ((impedance - REFERENCE) / (impedance + REFERENCE))[:, None, None]


def simulate_waveguide(freq: Array, length: float, width: float) -> Array:
    """A rectangular waveguide in its fundamental mode, between small irises."""
    beta = np.sqrt((2 * np.pi * freq / SPEED_OF_LIGHT) ** 2 - (np.pi / width) ** 2)
    iris = build_shunt(-1e9j / freq / REFERENCE)
    return cascade(iris, build_line((0.02 + 1j * beta) * length, REFERENCE), iris)


def simulate_optical_bend(freq: Array, straight: float, radius: float, width: float) -> Array:
    """A silicon waveguide with a quarter circle, near 1550 nm."""
    detuning = freq / 193.4e12 - 1
    index = (
        2.44 + 1.5e6 * (width - 5e-7) + (1.75 - 2e6 * (width - 5e-7)) * detuning - 2 * detuning**2
    )
    path = straight * index + np.pi / 2 * radius * (index + 2e-14 / radius**2)
    loss = 40 * straight + 0.05 * np.exp(-radius / 2e-6)
    return cascade(build_line(loss + 2j * np.pi * freq * path / SPEED_OF_LIGHT, 1.04 * REFERENCE))


def simulate_via(freq: Array, first: float, second: float, stub: float) -> Array:
    """Two traces, joined by a via whose stub resonates near the top of the band."""
    angle = 2 * np.pi * freq * stub * 2.2 / SPEED_OF_LIGHT
    via = build_shunt(np.tanh((0.02 + 1j) * angle) / 45)
    return cascade(build_trace(freq, first, 4e-4), via, build_trace(freq, second, 3.6e-4))


def simulate_blocked(freq: Array, length: float, capacitance: float) -> Array:
    """A trace with a DC block."""
    block = build_series(1 / (2j * np.pi * freq * capacitance) + 2j * np.pi * freq * 2e-10)
    return cascade(build_trace(freq, 0.02, 4e-4), block, build_trace(freq, length, 4e-4))


def simulate_lossy(freq: Array, length: float, width: float) -> Array:
    """A trace with a constant permittivity and loss tangent, which is not causal."""
    impedance, effective = compute_microstrip(width, 2e-4, 4.2)
    omega, slowness = 2 * np.pi * freq, np.sqrt(effective) / SPEED_OF_LIGHT
    z = 1j * omega * impedance * slowness + 2.6e-7 * np.sqrt(freq) / width
    y = omega * slowness / impedance * (1j + 0.015)
    return cascade(build_line(np.sqrt(z) * np.sqrt(y) * length, np.sqrt(z) / np.sqrt(y)))


def simulate_uneven_pair(freq: Array, length: float, spacing: float, ratio: float) -> Array:
    """Two coupled traces of different impedance between pads, so that the modes change shape."""
    pads = np.tile(np.eye(4, dtype=complex), (len(freq), 1, 1))
    pads[:, [2, 3], [0, 1]] = 2j * np.pi * freq[:, None] * np.array([8e-14, 1.2e-13])
    return cascade(pads, build_bus(freq, length, spacing, np.array([1, ratio])), pads)


def simulate_tee(freq: Array, first: float, second: float) -> Array:
    """Three traces that meet at a point."""
    arms = np.array([cascade(build_trace(freq, length, 4e-4)) for length in (first, second, 0.05)])
    mismatch, through = (np.eye(3) * arms[:, :, row, 0].T[:, None] for row in (0, 1))
    junction = 2 / (3 + 2j * np.pi * freq[:, None, None] * 3e-12) - np.eye(3)
    return mismatch + through @ np.linalg.solve(np.eye(3) - junction @ mismatch, junction @ through)


BOARD_BAND = np.linspace(0, 20e9, 201)
PAD_RANGES = {"length": (0.03, 0.15), "width": (1.5e-4, 6e-4), "pad": (2e-4, 6e-4)}
FILTER_RANGES = {"feed": (0.08, 0.2), "scale": (0.92, 1.08), "bandwidth": (0.08, 0.16)}
STRUCTURES = {
    "pads": Structure(simulate_pads, PAD_RANGES, BOARD_BAND, 40),
    "pads-noisy": Structure(simulate_pads, PAD_RANGES, BOARD_BAND[1:], 40, noise=0.003),
    "pads-band": Structure(simulate_pads, PAD_RANGES, np.linspace(18e9, 26e9, 101), 40),
    "bend": Structure(
        simulate_bend,
        {
            "first": (0.01, 0.08),
            "second": (0.01, 0.08),
            "radius": (5e-4, 5e-3),
            "width": (2.5e-4, 6e-4),
        },
        BOARD_BAND,
        50,
    ),
    "steps": Structure(
        simulate_steps,
        {"lead": (0.01, 0.05), "length": (0.02, 0.1), "width": (1e-4, 3e-4)},
        BOARD_BAND,
        40,
    ),
    "dispersive": Structure(
        simulate_dispersive, {"length": (0.02, 0.1), "width": (3e-4, 1.2e-3)}, BOARD_BAND[1:], 30
    ),
    "bus": Structure(
        simulate_bus, {"length": (0.05, 0.2), "spacing": (1.5e-4, 5e-4)}, BOARD_BAND, 24
    ),
    "uneven-pair": Structure(
        simulate_uneven_pair,
        {"length": (0.04, 0.15), "spacing": (1.5e-4, 5e-4), "ratio": (0.8, 1.4)},
        BOARD_BAND,
        40,
    ),
    "via": Structure(
        simulate_via,
        {"first": (0.02, 0.1), "second": (0.02, 0.1), "stub": (1e-3, 2.5e-3)},
        BOARD_BAND,
        40,
    ),
    "blocked": Structure(
        simulate_blocked, {"length": (0.05, 0.2), "capacitance": (1e-11, 1e-10)}, BOARD_BAND[1:], 25
    ),
    "lossy": Structure(
        simulate_lossy,
        {"length": (0.03, 0.2), "width": (2e-4, 5e-4)},
        np.geomspace(1e7, 2e10, 301),
        30,
    ),
    "tee": Structure(simulate_tee, {"first": (0.03, 0.1), "second": (0.03, 0.1)}, BOARD_BAND, 25),
    "filter": Structure(simulate_filter, FILTER_RANGES, np.linspace(1e9, 9e9, 201), 40),
    "filter-band": Structure(simulate_filter, FILTER_RANGES, np.linspace(3.5e9, 6.5e9, 151), 40),
    "antenna": Structure(
        simulate_antenna, {"feed": (0.1, 0.3), "scale": (0.9, 1.1)}, np.linspace(3e9, 7e9, 151), 25
    ),
    "waveguide": Structure(
        simulate_waveguide,
        {"length": (0.1, 0.3), "width": (0.022, 0.024)},
        np.linspace(8.2e9, 12.4e9, 101),
        30,
    ),
    "optical-bend": Structure(
        simulate_optical_bend,
        {"straight": (5e-6, 4e-5), "radius": (3e-6, 1e-5), "width": (4.8e-7, 5.2e-7)},
        np.linspace(187e12, 200e12, 61),
        40,
    ),
}
