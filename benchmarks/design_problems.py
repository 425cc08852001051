"""The design problems of `benchmarks/optimizing.py`. This module needs only NumPy.

Each has a known design that meets its goals. A seed shifts the ranges at random about that design,
so that their centre, where every method starts, is a different and poor design each time.
"""

import re
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

Columns = dict[str, np.ndarray]
NUMBER = r"-?[\d.]+(?:E[-+]\d+)?"


class Limit(NamedTuple):
    """A one-sided limit in a band. The bound on a complex output is in dB."""

    output: str
    operator: str
    bound: float
    low: float
    high: float


@dataclass(frozen=True)
class Problem:
    solve: Callable[..., Columns]
    """Maps a design and the frequencies to the outputs. `coarse=True` selects a cruder model."""
    solution: list[float]
    widths: list[float]
    """The width of each variable's range, as a fraction of its value in `solution`."""
    freq: np.ndarray
    limits: list[Limit]

    def draw_ranges(self, seed: int) -> np.ndarray:
        """Return (low, high) for each variable, with `solution` at 10 to 90% of each range."""
        solution = np.array(self.solution)
        widths = solution * self.widths
        low = solution - widths * np.random.default_rng(seed).uniform(0.1, 0.9, len(solution))
        return np.column_stack([low, low + widths])

    def compute_margins(self, design: np.ndarray) -> list[np.ndarray]:
        """Solve `design`, and return each limit's margin at each frequency in its band."""
        return self.select_margins(self.solve(design, self.freq))

    def select_margins(self, outputs: Columns) -> list[np.ndarray]:
        margins = []
        for name, operator, bound, low, high in self.limits:
            values = outputs[name][(self.freq >= low * 0.999999) & (self.freq <= high * 1.000001)]
            values = 20 * np.log10(np.abs(values)) if np.iscomplexobj(values) else values
            margins.append(values - bound if operator == ">" else bound - values)
        return margins


def run_program(command: list[str], deck: str) -> str:
    """Run `command` in a directory that holds `deck` as the file `in`; return the file `out`."""
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "in").write_text(deck)
        subprocess.run(command, cwd=directory, check=True, capture_output=True)
        return Path(directory, "out").read_text()


def solve_wires(wires: list[str], feed: str, freq: np.ndarray) -> Columns:
    """Return S11, the gain along x and the front-to-back ratio of the NEC cards `wires`."""
    sweep = f"FR 0 {len(freq)} 0 0 {freq[0] / 1e6} {(freq[1] - freq[0]) / 1e6}"
    cards = ["CE", *wires, "GE 0", f"EX 0 {feed} 0 1 0", sweep, "RP 0 1 2 1000 90 0 0 180", "EN\n"]
    rows = []
    for report in run_program(["nec2c", "-iin", "-oout"], "\n".join(cards)).split("FREQUENCY :")[
        1:
    ]:
        source, pattern = (
            [
                [float(number) for number in re.findall(NUMBER, line)]
                for line in re.findall(r"(?m)^ *\d.*", report.partition(heading)[2])[:2]
            ]
            for heading in ("ANTENNA INPUT PARAMETERS", "RADIATION PATTERNS")
        )
        impedance, power = complex(*source[0][6:8]), source[0][10]
        front, back = (
            10 * np.log10(np.sum(np.square(row[-4::2])) / 59.96 / power) for row in pattern
        )
        rows.append(((impedance - 50) / (impedance + 50), front, front - back))
    return dict(
        zip(["S11", "gain", "front_to_back"], map(np.array, zip(*rows, strict=True)), strict=True)
    )


def solve_yagi(design: np.ndarray, freq: np.ndarray, coarse: bool = False) -> Columns:
    """The element lengths, then the spacings, in m. The coarse model has 3 segments an element."""
    lengths, spacings = np.split(design, [len(design) // 2 + 1])
    segment_count = 3 if coarse else 9
    wires = [
        f"GW {tag} {segment_count} {x:.6f} {-half:.6f} 0 {x:.6f} {half:.6f} 0 0.003"
        for tag, (x, half) in enumerate(zip(np.cumsum([0, *spacings]), lengths / 2, strict=True), 1)
    ]
    return solve_wires(wires, f"2 {segment_count // 2 + 1}", freq)


def solve_coupled_resonators(design: np.ndarray, freq: np.ndarray, coarse: bool = False) -> Columns:
    """The resonators' lengths, then the gaps from port to port, in mm.

    A coupling decays exponentially with its gap, and detunes the resonators beside it. The coarse
    model omits that detuning, the stray couplings and the feed lines.
    """
    order = len(design) // 2
    lengths, gaps = design[:order], design[order:]
    couplings = 0.12 * np.exp(-gaps)
    centers = 2.4e9 * 30 / lengths * (1 - (not coarse) * 0.06 * (couplings[:-1] + couplings[1:]))
    matrix = np.diag(couplings[1:-1], 1)
    matrix += (not coarse) * np.diag(couplings[1:-2] * couplings[2:-1], 2)
    detuning = freq[:, None] / centers - centers / freq[:, None]
    system = 1j * (matrix + matrix.T) + (1j * detuning + 1 / 1500)[:, :, None] * np.eye(order)
    feeds = np.eye(order)[:, [0, -1]] * np.sqrt(couplings[[0, -1]])
    s = np.eye(2) - 2 * feeds.T @ np.linalg.solve(system + feeds @ feeds.T, feeds)
    s *= np.exp(-2j * np.pi * freq * (not coarse) * 0.3e-9)[:, None, None]
    return {"S11": s[:, 0, 0], "S21": s[:, 1, 0]}


def transform_impedance(load: np.ndarray, impedance: float, angle: np.ndarray) -> np.ndarray:
    """Return the input impedance of a lossless line of the electrical length `angle`."""
    tangent = 1j * np.tan(angle)
    return impedance * (load + impedance * tangent) / (impedance + load * tangent)


def solve_matching_network(design: np.ndarray, freq: np.ndarray, coarse: bool = False) -> Columns:
    """Three sections of a series line (mm) and a shunt capacitor (pF), before a transistor's gate.

    The coarse model omits the capacitors' series inductance.
    """
    s = 2j * np.pi * freq
    impedance = 4 + s * 0.15e-9 + 1 / (s * 20e-12)
    for length, capacitance in design.reshape(-1, 2):
        impedance = transform_impedance(impedance, 60, s.imag * length / 1.8e11)
        capacitor = 1 / (s * capacitance * 1e-12) + 0.05 + s * (not coarse) * 0.05e-9
        impedance = 1 / (1 / impedance + 1 / capacitor)
    return {"S11": (impedance - 50) / (impedance + 50)}


AMPLIFIER_DECK = """Two-stage feedback amplifier
.model rf npn is=2e-16 bf=120 vaf=40 ikf=0.15 rb={rb} re=0.6 rc=4 cje=1.2p cjc=0.3p tf=14p
vcc vcc 0 5
v1 in 0 dc 0 ac 1 portnum 1 z0 50
v2 out 0 dc 0 ac 0 portnum 2 z0 50
c1 in a 100p
cin a 0 {0}p
lin a b1 {1}n
rb1 vcc b1 {2}k
q1 c1 b1 e1 rf
re1 e1 0 {3}
rf1 c1 f1 {4}
cf1 f1 b1 100p
lc1 vcc c1 100n
c2 c1 m 100p
lm m b2 {5}n
rb2 vcc b2 {6}k
q2 c2 b2 e2 rf
re2 e2 0 {7}
rf2 c2 f2 {8}
lf2 f2 g2 {9}n
cf2 g2 b2 100p
lc2 vcc c2 100n
lout c2 o {10}n
cout o 0 {11}p
c3 o out 100p
.control
set numdgt=12 wr_singlescale
op
let supply = -1000 * i(vcc)
sp lin {count} {start} {stop}
let current = op1.supply + 0 * real(frequency)
wrdata out s_1_1 s_2_1 s_1_2 s_2_2 current
quit
.endc
.end
"""


def solve_amplifier(design: np.ndarray, freq: np.ndarray, coarse: bool = False) -> Columns:
    """The values in AMPLIFIER_DECK. The coarse model has a third of the base resistance."""
    sweep = {"count": len(freq), "start": freq[0], "stop": freq[-1]}
    deck = AMPLIFIER_DECK.format(*design, rb=2 if coarse else 6, **sweep)
    columns = np.loadtxt(run_program(["ngspice", "-b", "in"], deck).splitlines()).T
    entries = columns[-9:-1:2] + 1j * columns[-8:-1:2]
    return dict(zip(["S11", "S21", "S12", "S22"], entries, strict=True)) | {"current": columns[-1]}


def solve_sleeve_dipole(design: np.ndarray, freq: np.ndarray, coarse: bool = False) -> Columns:
    """A dipole's length, and the lengths and distances of a rod on either side of it, in m."""
    segment_count = 5 if coarse else 15
    lengths, positions = design[:3], [0, design[3], -design[4]]
    wires = [
        f"GW {tag} {segment_count} {x:.6f} {-half:.6f} 0 {x:.6f} {half:.6f} 0 0.002"
        for tag, (x, half) in enumerate(zip(positions, lengths / 2, strict=True), 1)
    ]
    return {"S11": solve_wires(wires, f"1 {segment_count // 2 + 1}", freq)["S11"]}


def solve_coupler(design: np.ndarray, freq: np.ndarray, coarse: bool = False) -> Columns:
    """A coupler of three branches: the impedances, and then the lengths in mm, of its five lines.

    The coarse model omits the junctions' capacitance.
    """
    # Nodes 0 to 3 are the ports, and 4 and 5 the ends of the middle branch.
    lines = [(0, 3, 0), (4, 5, 1), (1, 2, 2), (0, 4, 3), (3, 5, 3), (4, 1, 4), (5, 2, 4)]
    y = 2j * np.pi * freq[:, None, None] * (not coarse) * 0.15e-12 * 50 * np.eye(6)
    y += np.diag([1, 1, 1, 1, 0, 0])
    for start, end, index in lines:
        angle = 2 * np.pi * freq * design[5 + index] / 1.8e11 * (1 - 0.004j)
        admittance = 50 / design[index] / (1j * np.sin(angle))
        y[:, [start, end], [start, end]] += (admittance * np.cos(angle))[:, None]
        y[:, [start, end], [end, start]] -= admittance[:, None]
    s = 2 * np.linalg.inv(y)[:, :4, 0] - [1, 0, 0, 0]
    return dict(zip(["S11", "S21", "S31", "S41"], s.T, strict=True))


def list_yagi_limits(s11: float, gain: float, front_to_back: float) -> list[Limit]:
    bounds = [("S11", "<", s11), ("gain", ">", gain), ("front_to_back", ">", front_to_back)]
    return [Limit(*bound, 144e6, 148e6) for bound in bounds]


def list_filter_limits(rejection: float) -> list[Limit]:
    return [
        Limit("S11", "<", -20, 2.35e9, 2.45e9),
        Limit("S21", "<", -rejection, 2.2e9, 2.28e9),
        Limit("S21", "<", -rejection, 2.52e9, 2.6e9),
    ]


YAGI_SWEEP, FILTER_SWEEP = np.linspace(142e6, 150e6, 5), np.linspace(2.2e9, 2.6e9, 81)
PROBLEMS = {
    "yagi-7": Problem(
        solve_yagi,
        [1.0268, 0.9766, 0.9284, 0.8688, 0.3513, 0.222, 0.4249],
        [0.1] * 4 + [0.6] * 3,
        YAGI_SWEEP,
        list_yagi_limits(-16, 8.6, 16),
    ),
    "yagi-13": Problem(
        solve_yagi,
        [
            1.0236,
            0.9988,
            0.9478,
            0.9284,
            0.9061,
            0.9108,
            0.8916,
            0.3868,
            0.1744,
            0.4403,
            0.594,
            0.7766,
            0.5178,
        ],
        [0.1] * 7 + [0.6] * 6,
        YAGI_SWEEP,
        list_yagi_limits(-20, 12, 22),
    ),
    "filter-9": Problem(
        solve_coupled_resonators,
        [29.854, 29.864, 29.867, 29.861, 0.9146, 1.1113, 1.3968, 1.1411, 0.974],
        [0.05] * 4 + [0.7] * 5,
        FILTER_SWEEP,
        list_filter_limits(24),
    ),
    "filter-13": Problem(
        solve_coupled_resonators,
        [
            29.855,
            29.873,
            29.903,
            29.904,
            29.88,
            29.866,
            0.9292,
            1.1628,
            1.5201,
            1.5792,
            1.5403,
            1.2165,
            1.0208,
        ],
        [0.04] * 6 + [0.5] * 7,
        FILTER_SWEEP,
        list_filter_limits(48),
    ),
    "matching-6": Problem(
        solve_matching_network,
        [1.4463, 15.003, 2.8327, 8.47, 7.5555, 2.0695],
        [0.9] * 6,
        np.linspace(1.2e9, 2.8e9, 33),
        [Limit("S11", "<", -20, 1.6e9, 2.4e9)],
    ),
    "amplifier-12": Problem(
        solve_amplifier,
        [1.4455, 3.797, 28.37, 6.234, 151.6, 0.919, 26.08, 4.56, 150.3, 7.6, 0.4, 1.013],
        [1.0] * 12,
        np.linspace(0.2e9, 2e9, 19),
        [
            Limit("S21", ">", 19.2, 0.2e9, 2e9),
            Limit("S21", "<", 20.8, 0.2e9, 2e9),
            Limit("S11", "<", -11.5, 0.2e9, 2e9),
            Limit("S22", "<", -11.5, 0.2e9, 2e9),
            Limit("current", "<", 37, 0.2e9, 0.2e9),
        ],
    ),
    # These two were written after the method was fixed.
    "dipole-5": Problem(
        solve_sleeve_dipole,
        [0.5095, 0.3446, 0.3585, 0.03065, 0.01058],
        [0.2] * 3 + [0.9] * 2,
        np.linspace(260e6, 460e6, 21),
        [Limit("S11", "<", -11, 280e6, 290e6), Limit("S11", "<", -11, 380e6, 400e6)],
    ),
    "coupler-10": Problem(
        solve_coupler,
        [107, 26.88, 106.3, 28.54, 28.52, 17.93, 18.69, 17.87, 17.75, 17.77],
        [0.6] * 5 + [0.4] * 5,
        np.linspace(1.6e9, 3.2e9, 33),
        [
            *(Limit(name, "<", -20, 2.1e9, 2.7e9) for name in ("S11", "S41")),
            *(Limit(name, ">", -3.4, 2.1e9, 2.7e9) for name in ("S21", "S31")),
        ],
    ),
}
