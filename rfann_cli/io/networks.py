"""Applying the options `network` and `reference` to a file's network parameters."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from rfann_cli.data.column_names import has_complex_parts, is_network_column
from rfann_cli.data.table import Array, Table
from rfann_cli.io.source_file import Parameter, SourceFile
from rfann_cli.rf import conversions, ports
from rfann_cli.rf.conversions import WaveDefinition
from rfann_cli.rf.renormalization import renormalize_s_parameters
from rfann_cli.utils.errors import format_suggestion

_DEFAULT_FILE_REFERENCE = 50.0


def select_matrix(source: SourceFile, line_number: int, kinds: dict[str, str]) -> str:
    """Return the name of the matrix to read, or '' if there is none.

    `kinds` maps each name to S, Y, Z, H or G. Without the `network` option, S takes precedence.
    """
    if not kinds:
        return ""
    selected_name = source.options.network
    if not selected_name:
        s_names = [name for name, kind in kinds.items() if kind == "S"]
        _check_single_network(source, s_names)
        selected_name = s_names[0] if s_names else next(iter(kinds))
    elif selected_name not in kinds:
        suggestion = format_suggestion(selected_name, kinds)
        raise source.make_error(line_number, f"there is no network '{selected_name}'; {suggestion}")
    if other_names := [name for name in kinds if name != selected_name]:
        source.add_note(f"used {selected_name} and skipped {', '.join(other_names)}")
    return selected_name


def select_block_names(
    source: SourceFile, blocks: Sequence[tuple[str, Mapping[str, Parameter]]]
) -> set[str]:
    """Return the names to read among `blocks`, which are (name, variables) pairs.

    Blocks with equal variables are alternatives, of which the `network` option must select one.
    """
    names = {name for name, _ in blocks}
    selected_name = source.options.network
    if selected_name is not None and selected_name in names:
        # The option names a block, so `select_matrix` must not apply it again.
        source.options = source.options.model_copy(update={"network": None})
        if other_names := sorted(names - {selected_name}):
            source.add_note(f"used {selected_name} and skipped {', '.join(other_names)}")
        return {selected_name}
    names_by_design = defaultdict[frozenset[tuple[str, Parameter]], list[str]](list)
    for name, variables in blocks:
        names_by_design[frozenset(variables.items())].append(name)
    for alternatives in names_by_design.values():
        _check_single_network(source, list(dict.fromkeys(alternatives)))
    return names


def _check_single_network(source: SourceFile, names: Sequence[str]) -> None:
    if len(names) > 1:
        raise source.make_error(
            None,
            f"holds several sets of S-parameters: {', '.join(names)}; "
            f"choose one, as in --network {names[-1]} or, under data:, network: {names[-1]}",
        )


def check_hybrid_port_count(
    source: SourceFile, line_number: int | None, kind: str, port_count: int
) -> None:
    if kind in "HG" and port_count != 2:
        raise source.make_error(line_number, f"{kind} parameters need two ports, not {port_count}")


def renormalize_matrices(
    source: SourceFile, s: Array, impedances: Array, default_waves: WaveDefinition
) -> Array:
    """Return (frequencies, ports, ports) `s`, given at `impedances`, at the `reference` option.

    `default_waves` is the wave definition that the file implies; the `waves` option overrides it.
    """
    reference = source.options.reference
    if (impedances == reference).all():
        return s
    source.add_note(f"S-parameters were converted from the ports' impedances to {reference:g} ohm")
    if np.iscomplex(impedances).any() and not source.options.waves:
        source.add_note(
            f"port impedances are complex; the wave definition was taken as {default_waves} waves "
            "(the option waves sets another)"
        )
    return renormalize_s_parameters(s, impedances, reference, source.options.waves or default_waves)


def renormalize_table(
    source: SourceFile, line_number: int | None, table: Table, port_impedances: dict[int, Array]
) -> Table:
    """Return `table` with its S-parameters and `gamma_opt` at the `reference` option.

    `port_impedances` maps one-based port numbers to (rows,) impedances. If it is empty, the
    `file_reference` option applies.
    """
    options = source.options
    s_names = {name for name in table.columns if name[0] == "S" and is_network_column(name)}
    if not s_names:
        return table
    file_reference = options.file_reference or _DEFAULT_FILE_REFERENCE
    port_numbers = sorted(port_impedances)
    if port_numbers:
        impedances = np.array([port_impedances[port] for port in port_numbers]).T
    elif options.file_reference is None and options.reference != _DEFAULT_FILE_REFERENCE:
        raise source.make_error(None, "does not state its reference impedance; set file_reference")
    else:
        impedances = np.array([file_reference])
    if (impedances == options.reference).all():
        return table
    all_ports = list(range(1, conversions.count_ports(table.columns) + 1))
    if not conversions.is_full_matrix(table.columns) or port_numbers not in ([], all_ports):
        raise source.make_error(
            line_number, "to change the reference, every S entry and impedance is needed"
        )
    s = renormalize_matrices(source, ports.to_matrices(table), impedances, "power")
    if has_complex_parts(table, "gamma_opt") and not port_impedances:
        gamma_opt = conversions.renormalize_reflection(
            table.get_complex("gamma_opt"), file_reference, options.reference
        )
        table = table.assign({"gamma_opt": gamma_opt})
    table = table.select(name for name in table.columns if name not in s_names)
    return table.assign(ports.from_matrices(s))
