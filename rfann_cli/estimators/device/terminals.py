"""Inferring a device's terminals and branches from column names, and validating them."""

from collections.abc import Mapping, Sequence

import numpy as np

from rfann_cli.data.column_names import format_derivative_name
from rfann_cli.data.table import Table
from rfann_cli.models.device_settings import Device, TerminalPair
from rfann_cli.utils.errors import SettingError, format_suggestion

DEFAULT_TERMINALS = {"fet": "dgs", "bjt": "cbe", "diode": "ac"}
SUBSTRATE_TERMINAL = {"fet": "b", "bjt": "s", "diode": ""}
S_PARAMETERS = "S"  # the entry of `outputs` that selects the whole S matrix
NOISE = "noise"  # and that for the noise parameters


def complete_device(
    device: Device, table: Table, inputs: Sequence[str], outputs: Sequence[str]
) -> Device:
    """Return `device` with its terminals, ports, branches and derivative columns made explicit.

    Whatever the `device:` section omits is inferred from the names in `inputs` and `outputs`.
    """
    device = _infer_terminals(device, [*inputs, *outputs])
    current_names = [name for name in outputs if name not in device.charges]
    charge_names = [name for name in outputs if name not in device.currents]
    branches = {
        "voltages": _infer_branches(device, "v", inputs, device.voltages),
        "currents": _infer_branches(device, "i", current_names, device.currents),
        "charges": _infer_branches(device, "q", charge_names, device.charges),
    }
    if S_PARAMETERS in outputs and not branches["charges"]:
        port_charges = {
            f"q{terminal}": (terminal, device.common_terminal) for terminal in device.ports
        }
        branches["charges"] = port_charges | device.charges
    for key, pairs in branches.items():
        if unlisted := getattr(device, key).keys() - pairs.keys():
            name, section = min(unlisted), "inputs" if key == "voltages" else "outputs"
            raise SettingError(f"device.{key}.{name}", f"'{name}' is not among the {section}")
    device = device.model_copy(update=branches)
    device = device.model_copy(update={"slopes": _infer_derivative_columns(device, table)})
    device = _infer_temperature(device, table, inputs)
    _check_terminal_names(device)
    _check_columns(device, table, inputs, outputs)
    _check_topology(device)
    return device


def _infer_terminals(device: Device, column_names: Sequence[str]) -> Device:
    """Return `device` with terminals and ports; with a substrate terminal if a branch uses it."""
    defaults, substrate = tuple(DEFAULT_TERMINALS[device.kind]), SUBSTRATE_TERMINAL[device.kind]
    terminals = device.terminals or defaults
    if substrate and not device.terminals:
        extended = device.model_copy(update={"terminals": (*defaults, substrate)})
        pairs = [
            _parse_branch_name(extended, prefix, name) for prefix in "viq" for name in column_names
        ]
        pairs += (device.voltages | device.currents | device.charges).values()
        if any(substrate in pair for pair in pairs if pair):
            terminals = extended.terminals
    if len(terminals) < len(defaults) or len(set(terminals)) < len(terminals):
        raise SettingError(
            "device.terminals",
            f"expected at least {len(defaults)} distinct names, not [{', '.join(terminals)}]",
        )
    ports = device.ports or (terminals[:1] if device.kind == "diode" else terminals[1::-1])
    return device.model_copy(update={"terminals": terminals, "ports": ports})


def _infer_branches(
    device: Device, prefix: str, names: Sequence[str], configured: Mapping[str, TerminalPair]
) -> dict[str, TerminalPair]:
    """Return the terminals of each of `names` that is `configured` or has the `prefix`."""
    pairs = {
        name: configured.get(name) or _parse_branch_name(device, prefix, name) for name in names
    }
    return {name: pair for name, pair in pairs.items() if pair}


def _parse_branch_name(device: Device, prefix: str, name: str) -> TerminalPair | None:
    """Return the terminals that `name` implies: g and d for `vgd`; g and the common for `vg`."""
    terminals, common = device.terminals, device.common_terminal
    by_suffix = {a + b: (a, b) for a in terminals for b in terminals if a != b}
    by_suffix |= {terminal: (terminal, common) for terminal in terminals if terminal != common}
    if device.kind == "diode":
        by_suffix |= dict.fromkeys(["", "d", "j"], (terminals[0], common))
    normalized = name.lower().replace("_", "")
    return next(
        (pair for suffix, pair in by_suffix.items() if normalized == prefix + suffix.lower()), None
    )


def _infer_derivative_columns(device: Device, table: Table) -> dict[str, TerminalPair]:
    """Return the (output, voltage) of each derivative column of `table`.

    These are the columns in `device.slopes`, those named like `did_dvg`, and `gm` and `gds`.
    """
    branches = device.currents | device.charges
    for column, (output, voltage) in device.slopes.items():
        references = [(column, table.columns), (output, branches), (voltage, device.voltages)]
        for name, choices in references:
            if name not in choices:
                raise SettingError(
                    f"device.slopes.{column}", f"no '{name}'; {format_suggestion(name, choices)}"
                )
    standard = {format_derivative_name(y, x): (y, x) for y in branches for x in device.voltages}
    by_lowercase = {name.lower(): pair for name, pair in (standard | device.conductances).items()}
    inferred = {
        name: by_lowercase[name.lower()] for name in table.columns if name.lower() in by_lowercase
    }
    return inferred | device.slopes


def _infer_temperature(device: Device, table: Table, inputs: Sequence[str]) -> Device:
    """Return `device` with its temperature input, if exactly one input looks like one."""
    name = device.temperature
    if name is None:
        names = [
            each
            for each in inputs
            if table.get_unit(each) in ("K", "degC") or each.lower() in ("temp", "temperature")
        ]
        name = names[0] if len(names) == 1 else False
    if name and (name not in inputs or name in device.voltages):
        suggestion = format_suggestion(name, [n for n in inputs if n not in device.voltages])
        raise SettingError("device.temperature", f"no parameter '{name}'; {suggestion}")
    if device.thermal and not name:
        raise SettingError(
            "device.thermal", "it needs data at several temperatures, and that column as an input"
        )
    if device.thermal and device.thermal.data_resistance is None and not device.charges:
        raise SettingError(
            "device.thermal.data_resistance",
            "without S-parameters it cannot be fitted; give 0 for pulsed or isothermal data, or "
            "else the thermal resistance during the measurement",
        )
    return device.model_copy(update={"temperature": name})


def _check_terminal_names(device: Device) -> None:
    terminals_by_key = {
        key: [terminal for pair in getattr(device, key).values() for terminal in pair]
        for key in ("voltages", "currents", "charges")
    }
    terminals_by_key |= {
        key: list(getattr(device, key)) for key in ("ports", "resistances", "inductances")
    }
    for key, terminals in terminals_by_key.items():
        for terminal in terminals:
            if terminal not in device.terminals:
                suggestion = format_suggestion(terminal, device.terminals)
                raise SettingError(f"device.{key}", f"no terminal '{terminal}'; {suggestion}")


def _check_columns(
    device: Device, table: Table, inputs: Sequence[str], outputs: Sequence[str]
) -> None:
    """Require that every electrical input and every output belongs to a branch."""
    for name in inputs:
        if name not in device.voltages and table.get_unit(name) in ("V", "A"):
            raise SettingError(
                "device.voltages",
                f"{name} would become a fixed parameter; a device is driven by voltages, so give "
                f"its two terminals here, or remove it from the inputs",
            )
    for name in outputs:
        if name not in {*device.currents, *device.charges, *device.slopes, S_PARAMETERS, NOISE}:
            raise SettingError(
                "outputs",
                f"'{name}' is not in device.currents, .charges or .slopes; declare it there, or "
                "remove `device` to fit other outputs",
            )
    if NOISE in outputs and (S_PARAMETERS not in outputs or len(device.ports) != 2):
        raise SettingError("outputs", "a device's noise parameters need S too, on two ports")
    if device.dispersion and S_PARAMETERS not in outputs:
        raise SettingError("device.dispersion", "it is fitted to S-parameters; add S to outputs")


def _check_topology(device: Device) -> None:
    """Require independent voltages that drive both the channel and the control terminal."""
    if not device.currents or not device.voltages:
        key = "voltages" if device.currents else "currents"
        raise SettingError(f"device.{key}", f"name the terminals of at least one of the {key}")
    incidence = device.build_incidence_matrix(device.voltages.values(), device.terminals)
    if np.linalg.matrix_rank(incidence) < len(device.voltages):
        raise SettingError(
            "device.voltages", f"{', '.join(device.voltages)} are linearly dependent; remove one"
        )
    if device.main_current and not device.get_branch_voltage_weights(device.main_current).any():
        raise SettingError("inputs", f"add the voltage across which {device.main_current} flows")
    if device.symmetric and (device.kind != "fet" or not device.main_current):
        raise SettingError("device.symmetric", "it needs a FET with its drain current as an output")
    control = device.terminals[1]
    if device.kind != "diode" and not incidence[1].any():
        raise SettingError(
            "device.voltages",
            f"no input is the voltage of {control}, so that pin would have no effect; give "
            f"its terminals, as in `voltages: {{NAME: [{control}, {device.common_terminal}]}}`",
        )
