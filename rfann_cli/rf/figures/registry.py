"""Every named figure."""

from functools import partial

from rfann_cli.rf.figures.figure import Figure

_W = "(2*pi*freq)"
_define_winding_figure = partial(Figure, scope="winding", is_reciprocal=True)
_define_port_figure = partial(Figure, scope="port", is_reciprocal=True)
_define_two_port_figure = partial(Figure, scope="two-port")

# Without `pairs`, {z} is 1 / Y11: port 1 with port 2 grounded.
COIL_FIGURES = (
    _define_winding_figure("L{n}", f"im({{z}}) / {_W}", "H", "Inductance {n}"),
    _define_winding_figure("R{n}", "re({z})", "ohm", "Resistance {n}"),
    _define_winding_figure("Q{n}", "im({z}) / re({z})", "", "Q {n}"),
    _define_winding_figure("C{n}", f"im(1 / {{z}}) / {_W}", "F", "Capacitance {n}"),
    _define_winding_figure("inductance{n}", "L{n}", "H", "Inductance {n}"),
    _define_winding_figure("resistance{n}", "R{n}", "ohm", "Resistance {n}"),
    _define_winding_figure("capacitance{n}", "C{n}", "F", "Capacitance {n}"),
    # The susceptance passes smoothly through zero, where the reactance has a pole.
    _define_winding_figure("srf{n}", "zero_freq(-im(1 / {z}))", "Hz", "Self-resonance {n}"),
    _define_winding_figure("Q{n}_peak", "peak(where(freq > srf{n}, 0, Q{n}))", "", "Peak Q {n}"),
    _define_winding_figure(
        "Q{n}_peak_freq",
        "peak_freq(where(freq > srf{n}, 0, Q{n}))",
        "Hz",
        "Frequency of peak Q {n}",
    ),
    Figure("M{n}{m}", f"im(Zdd{{n}}_{{m}}) / {_W}", "H", "Mutual inductance {n}-{m}", "coupling"),
    Figure("k{n}{m}", "abs(M{n}{m}) / sqrt(L{n} * L{m})", "", "Coupling {n}-{m}", "coupling"),
    Figure("M", "M21", "H", "Mutual inductance", "coupling"),
    Figure("k", "k21", "", "Coupling", "coupling"),
    _define_port_figure("L_se{n}", f"im(1 / Y{{n}}_{{n}}) / {_W}", "H", "Single-ended L {n}"),
    _define_port_figure("R_se{n}", "re(1 / Y{n}_{n})", "ohm", "Single-ended R {n}"),
    _define_port_figure("Q_se{n}", "-im(Y{n}_{n}) / re(Y{n}_{n})", "", "Single-ended Q {n}"),
    _define_port_figure("C_se{n}", f"im(Y{{n}}_{{n}}) / {_W}", "F", "Single-ended C {n}"),
    Figure("L_diff", f"im(Zdd11) / {_W}", "H", "Differential L", "two-port"),
    Figure("R_diff", "re(Zdd11)", "ohm", "Differential R", "two-port"),
    Figure("Q_diff", "im(Zdd11) / re(Zdd11)", "", "Differential Q", "two-port"),
)

_POWER = "{S}_mag^2"
_HALF_DEPTH = f"(peak(-{_POWER}) - peak({_POWER})) / 2"
_EDGES = "upper_edge({0}, {1}) {2} lower_edge({0}, {1})"
TRANSMISSION_FIGURES = (
    Figure("insertion_loss", "-{through}_db", "dB", "Insertion loss"),
    Figure("return_loss", "-{input}_db", "dB", "Return loss"),
    Figure("vswr", "(1 + {input}_mag) / max(1 - {input}_mag, 1e-9)", "", "VSWR"),
    Figure("group_delay", "{through}_delay", "s", "Group delay"),
    Figure("bandwidth", "{through}_bandwidth", "Hz", "3 dB bandwidth"),
    Figure("center_freq", "{through}_center_freq", "Hz", "Centre frequency"),
    Figure("{S}_delay", "delay({S})", "s", "Group delay of {S}"),
    Figure("{S}_peak_freq", f"peak_freq({_POWER})", "Hz", "Peak of {S}"),
    Figure(
        "{S}_bandwidth", _EDGES.format("{S}_db", "peak({S}_db) - 3", "-"), "Hz", "Bandwidth of {S}"
    ),
    Figure(
        "{S}_center_freq",
        f"({_EDGES.format('{S}_db', 'peak({S}_db) - 3', '+')}) / 2",
        "Hz",
        "Centre frequency of {S}",
    ),
    Figure("{S}_cutoff_freq", "upper_edge({S}_db, peak({S}_db) - 3)", "Hz", "Cut-off of {S}"),
    Figure("{S}_dip_freq", f"peak_freq(-{_POWER})", "Hz", "Resonance of {S}"),
    Figure(
        "{S}_dip_bandwidth",
        _EDGES.format(f"-{_POWER}", _HALF_DEPTH, "-"),
        "Hz",
        "Width of the resonance of {S}",
    ),
    Figure("{S}_match_bandwidth", _EDGES.format("-{S}_db", 10, "-"), "Hz", "-10 dB band of {S}"),
)

_DETERMINANT = "(S11*S22 - S12*S21)"
_LOOP_GAIN = "abs(S12*S21)"
_ROLLETT = f"(1 - abs(S11)^2 - abs(S22)^2 + abs({_DETERMINANT})^2)"
# This form of the maximum available gain also holds for S12 = 0.
_AVAILABLE_GAIN = f"2 * abs(S21)^2 / ({_ROLLETT} + sqrt({_ROLLETT}^2 - 4 * {_LOOP_GAIN}^2))"
AMPLIFIER_FIGURES = (
    _define_two_port_figure("K", f"{_ROLLETT} / (2 * {_LOOP_GAIN})", "", "Stability factor K"),
    _define_two_port_figure(
        "mu",
        f"(1 - abs(S11)^2) / (abs(S22 - {_DETERMINANT} * conj(S11)) + {_LOOP_GAIN})",
        "",
        "Stability factor mu",
    ),
    _define_two_port_figure(
        "gmax_db",
        f"10 * log10(where({_ROLLETT} > 2 * {_LOOP_GAIN}, {_AVAILABLE_GAIN}, abs(S21) / abs(S12)))",
        "dB",
        "Maximum gain",
    ),
)

SIGNAL_NAMES = ("i_in", "q_in", "i_out", "q_out")
"""What the formulas of the scope `envelope` call a model's signals."""
_SIGNALS = "i_in + j*q_in, i_out + j*q_out"
ENVELOPE_FIGURES = (
    Figure("acpr", f"acpr({_SIGNALS}, 0, 0)", "dB", "ACPR", "envelope"),
    Figure("evm", f"evm({_SIGNALS})", "%", "EVM", "envelope"),
)

FIGURES = (*ENVELOPE_FIGURES, *COIL_FIGURES, *TRANSMISSION_FIGURES, *AMPLIFIER_FIGURES)


def find_figure(name: str) -> tuple[Figure, dict[str, str]] | None:
    """Return the figure `name`, with the values of its fields; an omitted number is ''."""
    for figure in FIGURES:
        if match := figure.pattern.fullmatch(name):
            return figure, match.groupdict("")
    return None
