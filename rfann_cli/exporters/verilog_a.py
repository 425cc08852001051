"""Export to a Verilog-A module. It uses only scalars and `ddt`, as OpenVAF requires."""

from collections.abc import Iterator

from rfann_cli.exporters.formatting import (
    GENERATED_PREFIX,
    ExportMetadata,
    format_comment,
    wrap_line,
)
from rfann_cli.exporters.scalar_equations import format_sum
from rfann_cli.exporters.subcircuit import Subcircuit
from rfann_cli.models.base import Model
from rfann_cli.models.component import TEMPERATURE, Net, Pair
from rfann_cli.models.device_noise import BOLTZMANN, NOMINAL_TEMPERATURE

_WHITE_NOISE = (
    f'I({{nodes}}) <+ white_noise(4*{BOLTZMANN}*TEMPERATURE*{{value}}*{{value}}, "white");'
)
CONTRIBUTIONS = {
    "current": "I({nodes}) <+ {value};",
    "charge": "I({nodes}) <+ ddt({value});",
    "voltage": f"V({{nodes}}) <+ {{value}} + {GENERATED_PREFIX}zero;",
    "delay": "V({plus}) <+ absdelay(V({minus}), {value});",
    "inductance": "V({nodes}) <+ ddt({value}*I({nodes}));",
    "resistance": "I({nodes}) <+ V({nodes})/{value};\n"
    # Xyce's compiler accepts white_noise only in a contribution of its own.
    f'I({{nodes}}) <+ white_noise(4*{BOLTZMANN}*$temperature/{{value}}, "thermal");',
    "thermal noise": _WHITE_NOISE.replace("TEMPERATURE", "$temperature"),
    "white noise": _WHITE_NOISE.replace("TEMPERATURE", str(NOMINAL_TEMPERATURE)),
    "flicker noise": 'I({nodes}) <+ flicker_noise({value}*{value}, 1.0, "flicker");',
}
"""The contribution statements of each kind of branch."""
_KEYWORDS = """
    above abs absdelay absdelta abstol ac_stim access acos acosh aliasparam always analog analysis
    and asin asinh assert assign atan atan2 atanh automatic begin branch break buf bufif0 bufif1
    case casex casez ceil cell cmos config connect connectmodule connectrules continue continuous
    cos cosh cross ddt ddt_nature ddx deassign default defparam design disable discipline discrete
    domain driver_update edge else end endcase endconfig endconnectrules enddiscipline endfunction
    endgenerate endmodule endnature endparamset endprimitive endspecify endtable endtask event
    exclude exp expm1 final_step flicker_noise floor flow for force forever fork from function
    generate genvar ground highz0 highz1 hypot idt idt_nature idtmod if ifnone incdir include inf
    initial initial_step inout input instance integer join laplace_nd laplace_np laplace_zd
    laplace_zp large last_crossing liblist library limexp ln ln1p localparam log macromodule max
    medium merged min module nand nature negedge net_resolution nmos noise_table noise_table_log
    nor noshowcancelled not notif0 notif1 or output parameter paramset pmos posedge potential pow
    primitive pull0 pull1 pulldown pullup pulsestyle_ondetect pulsestyle_onevent rcmos real
    realtime reg release repeat resolveto return rnmos rpmos rtran rtranif0 rtranif1 scalared
    showcancelled signed sin sinh slew small specify specparam split sqrt string strong0 strong1
    supply0 supply1 table tan tanh task time timer tran tranif0 tranif1 transition tri tri0 tri1
    triand trior trireg units unsigned use uwire vectored wait wand weak0 weak1 while white_noise
    wire wor wreal xnor xor zi_nd zi_np zi_zd zi_zp
"""
_DISCIPLINE_NAMES = """
    electrical voltage current magnetic thermal kinematic kinematic_v rotational rotational_omega
    logic ddiscrete Charge Flux Magneto_Motive_Force Temperature Power Position Velocity
    Acceleration Impulse Force Angle Angular_Velocity Angular_Acceleration Angular_Force
    V I Q Phi MMF Temp Pwr Pos Vel Acc Imp F Theta Omega Alpha Tau
"""
_COMPILER_NAMES = "GND aliasparameter root"  # ADMS rejects the first two, and OpenVAF the third
RESERVED_WORDS = frozenset((_KEYWORDS + _DISCIPLINE_NAMES + _COMPILER_NAMES).split())


def export(model: Model, metadata: ExportMetadata) -> str:
    """Return the text of a Verilog-A module for `model`."""
    subcircuit = Subcircuit(model, metadata, RESERVED_WORDS)
    return "\n".join(
        [
            *format_comment("//", subcircuit.header),
            '\n`include "disciplines.vams"\n',
            wrap_line(f"module {subcircuit.name}({', '.join(subcircuit.pins.values())});", "    "),
            *(wrap_line(f"    {line}", " " * 8) for line in _format_declarations(subcircuit)),
            "\n    analog begin",
            *(wrap_line(f"        {line}", " " * 12) for line in _format_statements(subcircuit)),
            "    end\nendmodule\n",
        ]
    )


def _format_declarations(subcircuit: Subcircuit) -> Iterator[str]:
    pins = list(subcircuit.pins.values())
    nets = {net for branch, _ in subcircuit.branches for net in (branch.plus, branch.minus)}
    internal_nodes = sorted(net for net in nets if isinstance(net, int))
    yield f"inout {', '.join(pins)};"
    yield f"electrical {', '.join([*pins, *map(subcircuit.format_net, internal_nodes)])};"
    for name, default, low, high in subcircuit.parameters:
        yield f'(* type="instance" *) parameter real {name} = {default} from [{low}:{high}];'
    # OpenVAF needs a parameter, and would drop a pin whose voltage is a literal 0.
    yield f"parameter real {GENERATED_PREFIX}zero = 0 from [0:1e-300];"  # the bounds must differ
    if variables := [*_find_used_probes(subcircuit), *subcircuit.system.live_equations]:
        yield f"real {', '.join(map(subcircuit.format_variable, variables))};"
    # The attribute lets verilogae evaluate these variables. Simulators ignore it.
    branch_variables = map(_format_branch_variable, range(len(subcircuit.branches)))
    yield f"(* retrieve *) real {', '.join(branch_variables)};"


def _format_statements(subcircuit: Subcircuit) -> Iterator[str]:
    format_variable = subcircuit.format_variable
    for failure, condition in subcircuit.checks.items():
        yield f'if (!({condition})) $fatal(1, "{failure}");'
    for variable, (plus, minus) in _find_used_probes(subcircuit).items():
        value = f"V({_format_nodes(subcircuit, plus, minus)})"
        if (plus, minus) == TEMPERATURE:
            value = f"$temperature - {NOMINAL_TEMPERATURE}"
        yield f"{format_variable(variable)} = {value};"
    for variable, equation in subcircuit.system.live_equations.items():
        yield f"{format_variable(variable)} = {equation.format_expression(format_variable)};"
    for index, (branch, term) in enumerate(subcircuit.branches):
        name = _format_branch_variable(index)
        nodes = _format_nodes(subcircuit, branch.plus, branch.minus)
        yield f"{name} = {format_sum([term], format_variable)};"
        nets = {
            "plus": subcircuit.format_net(branch.plus),
            "minus": subcircuit.format_net(branch.minus),
        }
        yield from CONTRIBUTIONS[branch.kind].format(nodes=nodes, value=name, **nets).splitlines()


def _find_used_probes(subcircuit: Subcircuit) -> dict[int, Pair]:
    """Return the probed voltages that some branch depends on, by variable."""
    use_counts = subcircuit.system.use_counts
    return {variable: pair for variable, pair in subcircuit.probes.items() if use_counts[variable]}


def _format_branch_variable(index: int) -> str:
    return f"{GENERATED_PREFIX}branch{index}"


def _format_nodes(subcircuit: Subcircuit, plus: Net, minus: Net) -> str:
    """Return the arguments of an access function, `V(...)` or `I(...)`. Ground is implicit."""
    return ", ".join(subcircuit.format_net(net) for net in (plus, minus) if net is not None)
