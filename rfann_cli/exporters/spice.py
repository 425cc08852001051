"""Export to a SPICE subcircuit, in ngspice's dialect.

A variable that depends only on instance parameters is a `.param`. Weighted sums are linear G
elements, which keep every digit and are a hundred times faster than sums inside B sources.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from rfann_cli.exporters.formatting import (
    GENERATED_PREFIX,
    ExportMetadata,
    format_comment,
    wrap_line,
)
from rfann_cli.exporters.scalar_equations import Equation, Term, format_sum
from rfann_cli.exporters.subcircuit import Subcircuit
from rfann_cli.models.base import Model
from rfann_cli.models.component import TEMPERATURE, Branch, BranchKind
from rfann_cli.models.device_noise import CELSIUS_ZERO, NOMINAL_CELSIUS, NOMINAL_TEMPERATURE

_KEYWORDS = """
    abs ac acos acosh agauss and arctan asin asinh atan atanh aunif ceil cos cosh ddt defined div e
    exp floor gauss gnd hertz i int limit ln log log10 m max min mod nint not or params pi pow pwl
    pwr sgn sin sinh sqr sqrt table tan tanh temp temper ternary_fcn time u u2 unif uramp v value
"""
RESERVED_WORDS = frozenset(_KEYWORDS.split())
RESERVED_PINS = frozenset({"null", "poly"})  # valid as parameters, but not as nodes
COULOMBS_PER_AMPERE = 1e-12  # the scale at which a current represents a charge
NodePair = tuple[str, str]


def export(model: Model, metadata: ExportMetadata) -> str:
    """Return the text of a `.subckt` for `model`."""
    subcircuit = Subcircuit(model, metadata, RESERVED_WORDS, RESERVED_PINS)
    declaration = [".subckt", subcircuit.name, *subcircuit.pins.values()]
    if parameters := subcircuit.parameters:
        declaration += ["params:", *(f"{each.name}={each.default!r}" for each in parameters)]
    lines = [
        " ".join(declaration),
        *_format_range_checks(subcircuit),
        *_NetlistBuilder(subcircuit).build_lines(),
        f".ends {subcircuit.name}",
    ]
    header = format_comment("*", subcircuit.header)
    return "\n".join([*header, *(wrap_line(line, "+ ") for line in lines), ""])


def _format_range_checks(subcircuit: Subcircuit) -> Iterator[str]:
    """SPICE has no assertion, but it stops at an undefined model and prints that model's name."""
    for name, _, low, high in subcircuit.parameters:
        yield f".if ({name} < ({low}) || {name} > ({high}))"
        yield f"D{name} 0 0 {name}_is_far_outside_its_training_range"
        yield ".endif"
    for index, (failure, condition) in enumerate(subcircuit.checks.items()):
        yield from [
            f".if (({condition}) == 0)",
            f"D{GENERATED_PREFIX}{index} 0 0 {failure}",
            ".endif",
        ]


def _format_offset(offset: float) -> str:
    return f" {offset:+}" if offset else ""


class _NetlistBuilder:
    """Converts a subcircuit's equations and branches to SPICE elements.

    A sum is inlined in a sum, and a function in a function. Any other variable, and any that is
    used more than once, is the voltage of a node.
    """

    def __init__(self, subcircuit: Subcircuit) -> None:
        self.subcircuit, self.system = subcircuit, subcircuit.system
        self.constants = self.system.find_constant_variables(len(subcircuit.parameters))
        # The time that ngspice takes to read a subcircuit grows with the square of its `.param`s.
        self.inlined_constants = {
            operand
            for variable, equation in self.system.live_equations.items()
            for operand in equation.variables
            if variable in self.constants
            and equation.op != "softplus"  # which repeats its operand
            and self.system.use_counts[operand] == 1
            and self.system.equations[operand].op not in ("input", "sum")
        }
        self.variable_nodes: dict[int, NodePair] = {
            variable: (subcircuit.format_net(plus), subcircuit.format_net(minus))
            for variable, (plus, minus) in subcircuit.probes.items()
        }
        # SPICE starts with every node at 0 V, where 1/x would prevent convergence. So a node holds
        # its variable minus an offset: the variable's value at zero bias, to three digits.
        defaults = [parameter.default for parameter in subcircuit.parameters]
        with np.errstate(all="ignore"):
            zero_bias = self.system.evaluate_variables(defaults + [0.0] * len(subcircuit.probes))
        self.node_offsets = {
            variable: float(f"{value:.3g}") if np.isfinite(value) else 0.0
            for variable, value in zero_bias.items()
        }
        self.lines: list[str] = []
        # The bias-independent terms by node pair and factor. Each list becomes one I element.
        self.constant_currents: dict[tuple[NodePair, str], list[Term]] = defaultdict(list)

    def build_lines(self) -> list[str]:
        """Return the `.param` and element lines of the subcircuit's body."""
        format_variable = self.subcircuit.format_variable
        if TEMPERATURE in self.subcircuit.probes.values():
            node = self.subcircuit.format_net(TEMPERATURE[0])
            self._add_element("B", node, "0", f"V=temper - {NOMINAL_CELSIUS}")
        for variable, equation in self.system.live_equations.items():
            if variable in self.inlined_constants:
                continue
            if variable in self.constants:
                expression = equation.format_expression(self._format_constant)
                self.lines.append(f".param {format_variable(variable)}={{{expression}}}")
            elif self.system.use_counts[variable] > 1:
                self._ensure_node(variable)
        for branch, value in self.subcircuit.branches:
            self._add_branch(branch, value)
        for (nodes, factor), all_terms in self.constant_currents.items():
            terms = [term for term in all_terms if term.variable is not None]
            terms.append(Term(sum(term.offset for term in all_terms if term.variable is None)))
            if terms != [Term(0)]:
                current = f"{{({format_sum(terms, format_variable)}){factor}}}"
                self._add_element("I", *nodes, current)
        return self.lines

    def _format_constant(self, variable: int) -> str:
        if variable not in self.inlined_constants:
            return self.subcircuit.format_variable(variable)
        return f"({self.system.equations[variable].format_expression(self._format_constant)})"

    def _add_element(self, letter: str, *fields: str) -> None:
        self.lines.append(" ".join([f"{letter}{len(self.lines)}", *fields]))

    def _add_branch(self, branch: Branch, value: Term) -> None:
        nodes = self.subcircuit.format_net(branch.plus), self.subcircuit.format_net(branch.minus)
        auxiliary_node = f"{GENERATED_PREFIX}h{len(self.lines)}"
        is_linear_in_own_voltage = (
            value.variable is not None and self.variable_nodes.get(value.variable) == nodes
        )
        match branch.kind:
            case "current":
                self._add_current(nodes, value)
            case "resistance" | "inductance":
                letter = "R" if branch.kind == "resistance" else "L"
                operand = value.format_operand(self.subcircuit.format_variable)
                self._add_element(letter, *nodes, f"{{{operand}}}")
            case "thermal noise" | "white noise" | "flicker noise":
                source_node = self._add_noise_voltage(branch.kind, f"{auxiliary_node}s")
                amplitude = value.format_operand(self._format_source_operand)
                if branch.kind == "white noise":  # ngspice 39 ignores a resistor's `temp` in noise
                    amplitude += f"*sqrt({NOMINAL_TEMPERATURE}/(temper + {CELSIUS_ZERO}))"
                self._add_element("B", auxiliary_node, "0", f"V=V({source_node})*{amplitude}")
                self._add_element("G", *nodes, auxiliary_node, "0", "1")
            case "charge" if is_linear_in_own_voltage:
                self._add_element("C", *nodes, repr(value.gain))
            case "charge":  # ddt() would be zero in AC analysis, so an inductor differentiates
                self._add_current(("0", auxiliary_node), value.scale_by(1 / COULOMBS_PER_AMPERE))
                self._add_element("L", auxiliary_node, "0", repr(COULOMBS_PER_AMPERE))
                self._add_element("G", *nodes, auxiliary_node, "0", "1")
            case "delay":  # a matched line, driven by a copy of the input
                operand = value.format_operand(self.subcircuit.format_variable)
                self._add_element("E", auxiliary_node, "0", nodes[1], "0", "1")
                self._add_element(
                    "T", auxiliary_node, "0", nodes[0], "0", "Z0=1", f"TD={{{operand}}}"
                )
                self._add_unit_conductance(nodes[0])
            case "voltage":
                self._add_current(("0", auxiliary_node), value)
                self._add_unit_conductance(auxiliary_node)
                self._add_element("E", *nodes, auxiliary_node, "0", "1")

    def _add_noise_voltage(self, kind: BranchKind, node: str) -> str:
        """Give `node` the noise of 1 ohm, or for flicker noise 1 / f in V^2/Hz, and return it."""
        if kind == "flicker noise":  # which needs a current, whose voltage drop is compensated
            self._add_element("R", node, f"{node}b", "1", f"{node}_model")
            self._add_element("V", "0", f"{node}b", "1")
            self._add_element("I", "0", node, "1")
            self.lines.append(f".model {node}_model r kf=1 af=1 lf=0 wf=0")
        else:
            self._add_element("R", node, "0", "1")
        return node

    def _add_unit_conductance(self, node: str) -> None:
        """Add 1 S from `node` to ground, as a G element because a resistor would add noise."""
        self._add_element("G", node, "0", node, "0", "1")

    def _ensure_node(self, variable: int) -> NodePair:
        """Return the nodes whose voltage is `variable` minus its offset, adding them if needed."""
        if variable not in self.variable_nodes:
            node, equation = f"{GENERATED_PREFIX}v{variable}", self.system.equations[variable]
            offset = -self.node_offsets[variable]
            if self._is_linear(equation):
                self._add_current(("0", node), Term(offset, 1.0, variable))
                self._add_unit_conductance(node)
            else:  # a voltage, since a B source's current would ignore the instance multiplier m
                expression = equation.format_expression(self._format_source_operand)
                self._add_element("B", node, "0", f"V={expression}{_format_offset(offset)}")
            self.variable_nodes[variable] = node, "0"
        return self.variable_nodes[variable]

    def _add_current(self, nodes: NodePair, value: Term, factor: str = "") -> None:
        """Add the current `value` between `nodes`, times `factor`: text such as `*w*(l + 1.0)`."""
        offset, gain, variable = value
        constant_term = value if variable in self.constants else Term(offset)
        self.constant_currents[nodes, factor].append(constant_term)
        if variable is None or variable in self.constants:
            return
        equation = self.system.equations[variable]
        if variable in self.variable_nodes or not self._is_linear(equation):
            transconductance = f"{{{gain!r}{factor}}}" if factor else repr(gain)
            self._add_element("G", *nodes, *self._ensure_node(variable), transconductance)
            self._add_current(nodes, Term(gain * self.node_offsets[variable]), factor)
        elif equation.op == "sum":
            for arg in equation.args:
                self._add_current(nodes, arg.scale_by(gain), factor)
        else:
            varying, constant = sorted(
                equation.args, key=lambda arg: arg.variable in self.constants
            )
            factor += f"*{constant.format_operand(self.subcircuit.format_variable)}"
            self._add_current(nodes, varying.scale_by(gain), factor)

    def _is_linear(self, equation: Equation) -> bool:
        """Whether `equation` is a sum, or a product with a bias-independent variable."""
        if equation.op == "multiply":
            return not self.constants.isdisjoint(equation.variables)
        return equation.op == "sum"

    def _format_source_operand(self, variable: int) -> str:
        """Return the text of `variable` in a B source: a parameter, a voltage or an expression."""
        equation = self.system.equations[variable]
        if variable in self.constants:
            return f"{{{self.subcircuit.format_variable(variable)}}}"
        if variable in self.variable_nodes or equation.op == "sum":
            plus, minus = self._ensure_node(variable)
            voltage = f"V({plus})" if minus == "0" else f"V({plus},{minus})"
            offset = self.node_offsets[variable]
            return f"({voltage}{_format_offset(offset)})" if offset else voltage
        return f"({equation.format_expression(self._format_source_operand)})"
