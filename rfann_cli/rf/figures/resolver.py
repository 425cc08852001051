"""Resolving a name to quantities: a column, a matrix entry in any form, a figure or a formula."""

import re
from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from rfann_cli.data.column_names import (
    FREQUENCY,
    NOISE_COLUMNS,
    ColumnName,
    format_part_names,
    has_complex_parts,
    is_network_column,
)
from rfann_cli.formula import Formula
from rfann_cli.formula.formula import CONSTANTS
from rfann_cli.formula.tree import Call, Name, Number
from rfann_cli.rf import conversions
from rfann_cli.rf.figures.definitions import NO_DEFINITIONS, Definitions, parse_figure_formula
from rfann_cli.rf.figures.figure import Figure
from rfann_cli.rf.figures.network import Entries, Network, parse_matrix_name
from rfann_cli.rf.figures.quantity import Quantity, apply_formula
from rfann_cli.rf.figures.registry import FIGURES, SIGNAL_NAMES, find_figure
from rfann_cli.utils.errors import format_suggestion

Quantities = dict[str, Quantity]
MAX_HINT_LENGTH = 200
_FORM_UNITS = {"db": "dB", "deg": "deg"}
_MAGNITUDE_FORMULAS = {("mag", "db"): "db(x)", ("db", "mag"): "10^(x / 20)"}


class Resolver:
    """Resolves names against a set of columns. It reads no values, so its results can be reused.

    Its methods raise ValueError, with a message for the user.
    """

    def __init__(
        self,
        units: Mapping[str, str],
        reference: float = 50.0,
        definitions: Definitions = NO_DEFINITIONS,
        options: Mapping[str, Sequence[str]] | None = None,
        is_reciprocal: bool = False,
        signals: Sequence[str] = (),
    ) -> None:
        """`units` has the unit of every column, and `options` the options of each text column.

        With `is_reciprocal`, S21 stands in for a missing S12 in any quantity. That is also so for
        the figures of passive parts, and on more than two ports. `signals` names the columns of an
        amplifier's input I and Q, and of its output I and Q.
        """
        self.signals = signals
        self.units, self.reference, self.definitions = dict(units), reference, definitions
        self.options, self._is_declared_reciprocal = options or {}, is_reciprocal
        self._figures: dict[str, Quantities] = {}
        self._derived: dict[str, Quantity | None] = {}

    @cached_property
    def network(self) -> Network:
        stored: dict[str, Entries] = defaultdict(dict)
        for quantity in dict.fromkeys(ColumnName.parse(name).quantity for name in self.units):
            match parse_matrix_name(quantity), self._read_complex(quantity):
                case (matrix, (row, column)), Quantity() as entry:
                    stored[matrix][row, column] = entry
        return Network(dict(stored), self.reference, self.definitions.pairs)

    def resolve(self, name: str) -> Quantities:
        """Return the real quantities that `name` denotes, by the names of their columns.

        For example, `S21` denotes `S21_re` and `S21_im`, and `Q` may denote `Q1` and `Q2`.
        """
        columns = {}
        for each, quantity in self._require_name(name).items():
            if quantity.is_complex:
                for form in ("re", "im"):
                    columns[str(ColumnName(each, form))] = self._apply_form(each, quantity, form)
            else:
                columns[each] = quantity
        return columns

    def resolve_formula(self, text: str) -> Quantity:
        """Return the quantity of a formula, whose names are anything that `resolve` takes."""
        formula = parse_figure_formula(text).encode_text(self.options)
        operands = self._resolve_operands(formula, self._find_operand)
        formula.check_names(ChainMap[str, Any](operands, self.units))
        formula.check_units({name: operand.unit for name, operand in operands.items()})
        return self._require_frequency(text, apply_formula(formula, operands))

    def list_choices(self) -> list[str]:
        """Return names to suggest for a misspelt one."""
        parsed = map(ColumnName.parse, self.units)
        choices = [*self.units, *(each.quantity for each in parsed if each.is_complex_part)]
        choices += [*"SYZ"] if self.network.letter else []
        choices += [figure.example_name for figure in FIGURES if self._has_source(figure)]
        return [*choices, *self.definitions.derive]

    def _require_name(self, name: str) -> Quantities:
        if quantities := self._find_name(name):
            return quantities
        hint = format_suggestion(name, self.list_choices())
        if re.search(r"[*/+^]", name):
            hint = f"give a formula a name, in `derive` or as --derive 'x={name}'"
        elif len(hint) > MAX_HINT_LENGTH:
            hint = f"{hint[:MAX_HINT_LENGTH].rpartition(',')[0]}, ..., or a figure such as Q"
        raise ValueError(f"'{name}' is not in the data; {hint}")

    def _find_name(self, name: str) -> Quantities:
        """Return the real or complex quantities of a user's `name`; none if it is unknown."""
        # In a table of S-parameters, S is the matrix and not a spacing of that name.
        if name in self.units and not (len(name) == 1 and name in self.network.stored):
            return {name: self._read_column(name)}
        if name == "noise" and all(column in self.units for column in NOISE_COLUMNS):
            return {column: self._read_column(column) for column in NOISE_COLUMNS}
        if name in self.definitions.derive and not has_complex_parts(self.units, name):
            return {name: self._resolve_derived(name)}
        return self._find_builtin(name, False, self._find_name) or self._find_spelling(name)

    def _find_builtin(
        self, name: str, reciprocal: bool, find_stem: Callable[[str], Quantities]
    ) -> Quantities:
        """Return a figure, a complex quantity, or a form of what `find_stem` finds."""
        if quantities := self._find_figure(name) or self._find_complex(name, reciprocal):
            return quantities
        stem, form = ColumnName.parse(name)
        if polar := self._find_polar(stem, form):
            return polar
        stems = self._find_complex(stem, reciprocal) or find_stem(stem) if form else {}
        return {
            str(ColumnName(each, form)): self._apply_form(each, quantity, form)
            for each, quantity in stems.items()
            if quantity.is_complex
        }

    def _read_column(self, name: str) -> Quantity:
        unit = self.units[name] or _FORM_UNITS.get(ColumnName.parse(name).form, "")
        return Quantity(Name(name), unit)

    def _read_complex(self, name: str) -> Quantity | None:
        """Return `name` from its real and imaginary parts, or from its magnitude and phase."""
        if has_complex_parts(self.units, name):
            real, imaginary = format_part_names(name)
            tree = Call("+", (Name(real), Call("*", (Number(1j), Name(imaginary)))))
            return Quantity(tree, self.units[real], is_complex=True)
        phase = str(ColumnName(name, "deg"))
        if phase in self.units and (magnitude := self._read_magnitude(name, "mag")):
            operands = {"magnitude": magnitude, "phase": self._read_column(phase)}
            unit = conversions.UNITS.get(name[0], "") if parse_matrix_name(name) else magnitude.unit
            return apply_formula("magnitude * exp(j * pi / 180 * phase)", operands).with_unit(unit)
        return None

    def _read_magnitude(self, name: str, form: str) -> Quantity | None:
        """Return `name` in `form` from a column of that form, or of the other magnitude."""
        for stored_form in (form, "mag", "db"):
            if (column := str(ColumnName(name, stored_form))) in self.units:
                if stored_form == form:
                    return self._read_column(column)
                if formula := _MAGNITUDE_FORMULAS.get((stored_form, form)):
                    quantity = apply_formula(formula, {"x": self._read_column(column)})
                    return quantity.with_unit(_FORM_UNITS.get(form, ""))
        return None

    def _apply_form(self, name: str, quantity: Quantity, form: str) -> Quantity:
        if (column := str(ColumnName(name, form))) in self.units:
            return self._read_column(column)
        function = "abs" if form == "mag" else form
        return Quantity(Call(function, (quantity.tree,)), _FORM_UNITS.get(form, quantity.unit))

    def _find_complex(self, name: str, reciprocal: bool) -> Quantities:
        """Return the complex quantities of `name`, which is a matrix or a single quantity."""
        if not (parsed := parse_matrix_name(name)):
            quantity = self._read_complex(name)
            return {name: quantity} if quantity else {}
        network, (matrix, indices) = self.network, parsed
        reciprocal = reciprocal or self._is_declared_reciprocal or network.port_count > 2
        entries = {name: indices} if indices else network.list_entries(matrix)
        return {
            each: entry
            for each, (row, column) in entries.items()
            if (entry := network.get_entry(matrix, row, column, reciprocal))
        }

    def _find_polar(self, stem: str, form: str) -> Quantities:
        """Return `stem` in `form` if the columns hold only its magnitude, or only its phase."""
        if self._read_complex(stem) or stem in self.network.stored:
            return {}
        names: Iterable[str] = (f"{stem}_{each}" for each in ("mag", "db", "deg"))
        if stem in conversions.UNITS:
            names = filter(re.compile(rf"{stem}\d+_?\d+_(mag|db|deg)").fullmatch, self.units)
        stored = [ColumnName.parse(name) for name in names if name in self.units]
        quantities = {
            str(ColumnName(each.quantity, form)): quantity
            for each in stored
            if form and (quantity := self._read_magnitude(each.quantity, form))
        }
        if stored and not quantities:
            missing = "magnitude" if stored[0].is_phase else "phase"
            raise ValueError(f"the data has no {missing} for {stem}; ask for {stored[0]}")
        return quantities

    def _find_spelling(self, name: str) -> Quantities:
        """Resolve `name` in another letter case, unless the case tells two figures apart."""
        matches = {choice for choice in self.list_choices() if choice.lower() == name.lower()}
        if len(matches := matches - {name}) == 1 and not (name in "SYZHG" or find_figure(name)):
            if (match := matches.pop()) in self.units:
                return {name: self._read_column(match)}
            return self._find_name(match)
        if name != name.capitalize() and re.fullmatch(r"(?i)[syz]([dcs]{2})?[\d_]+[a-z]*", name):
            return self._find_name(name.capitalize())
        return {}

    def _resolve_derived(self, name: str) -> Quantity:
        if name not in self._derived:
            self._derived[name] = None
            try:
                self._derived[name] = self.resolve_formula(self.definitions.derive[name])
            except ValueError as error:
                del self._derived[name]
                raise ValueError(f"in the formula of {name}, {error}") from error
        if quantity := self._derived[name]:
            return quantity
        raise ValueError(f"{name} depends on itself")

    def _resolve_operands(self, formula: Formula, find: Callable[[str], Quantities]) -> Quantities:
        operands = {}
        for name in formula.names:
            if len(quantities := find(name)) > 1:
                choices = ", ".join(list(quantities)[:4])
                raise ValueError(f"{name} is several quantities; name one of {choices}")
            if quantities:
                (operands[name],) = quantities.values()
        return operands

    def _find_operand(self, name: str) -> Quantities:
        """Return what `name` denotes in a user's formula; nothing if it is a constant."""
        if name in self.units:  # also a spacing that is named S
            return {name: self._read_column(name)}
        if name in CONSTANTS and name not in self.definitions.derive:
            return {}
        return self._require_name(name)

    def _require_frequency(self, name: str, quantity: Quantity) -> Quantity:
        if FREQUENCY not in self.units and not all(
            function.is_over_samples for function in quantity.sweep_functions
        ):
            raise ValueError(f"{name} needs a {FREQUENCY} column")
        return quantity

    def _find_figure(self, name: str) -> Quantities:
        if name not in self._figures:
            figure = find_figure(name)
            self._figures[name] = self._expand_figure(name, *figure) if figure else {}
        return self._figures[name]

    def _expand_figure(self, name: str, figure: Figure, fields: dict[str, str]) -> Quantities:
        """Return the figure `name` for each winding or port that it denotes."""
        if not self._has_source(figure):
            return {}
        count = self._check_scope(name, figure)
        if fields.get("n") != "":
            numbers = [int(fields[field]) for field in "nm" if field in fields]
            if max(numbers, default=0) > count:
                noun = "ports" if figure.scope == "port" else "windings in `pairs`"
                raise ValueError(f"{name} does not exist; the number of {noun} is {count}")
            return {name: self._build_figure(name, figure, fields, fields)}
        if count == 1:
            return {name: self._build_figure(name, figure, {"n": "1"}, fields)}
        names = [figure.name.format(n=number) for number in range(1, count + 1)]
        return {each: self._find_figure(each)[each] for each in names}

    def _has_source(self, figure: Figure) -> bool:
        """Whether the columns are of the kind that `figure` is computed from."""
        if figure.scope == "network":  # magnitudes alone may be enough
            return any(map(is_network_column, self.units))
        if figure.scope == "envelope":
            return bool(self.signals)
        return figure.scope == "any" or bool(self.network.letter)

    def _check_scope(self, name: str, figure: Figure) -> int:
        """Require the ports that `figure` needs, and return the highest valid `{n}`."""
        port_count, pairs = self.network.port_count, self.definitions.pairs
        if pairs and figure.scope in ("winding", "coupling"):
            self.network.require_pairs(name)
        match figure.scope:
            case "two-port" if port_count != 2:
                raise ValueError(f"{name} needs two ports; the data has {port_count}")
            case "coupling" if len(pairs) < 2:
                raise ValueError(
                    f"{name} needs two windings, as in pairs: [[1, 2], [3, 4]], or "
                    "[[1, 0], [2, 0]] if each is grounded; the stability factor is K"
                )
            case "coupling" if len(pairs) > 2 and "{n}" not in figure.name:
                raise ValueError(f"{name} is ambiguous; name two windings, as in {name}12")
            case "winding" if port_count > 2 and not pairs:
                letter = name[0].upper() if name[0] in "LRQCrc" else "L"
                raise ValueError(
                    f"{name} is ambiguous on {port_count} ports; give the ports of each winding, "
                    f"as in pairs: [[1, 2], [3, 4]] or --pairs 1,2 --pairs 3,4, and ask for "
                    f"{letter}1 or {letter}2; or ask for {letter}_se1, "
                    "which is port 1 with the others grounded"
                )
        return port_count if figure.scope == "port" else len(pairs) or 1

    def _build_figure(
        self, name: str, figure: Figure, fields: dict[str, str], title_fields: dict[str, str]
    ) -> Quantity:
        pair_count, n = len(self.definitions.pairs), fields.get("n")
        text = figure.formula.format(
            **fields,
            through="Sdd21" if pair_count > 1 else "S21",
            input="Sdd11" if pair_count else "S11",
            z=f"Zdd{n}_{n}" if pair_count else "(1 / Y11)",
        )

        def find_operand(operand: str) -> Quantities:
            if operand in CONSTANTS:
                return {}
            if figure.scope == "envelope" and operand in SIGNAL_NAMES:
                return {operand: self._read_column(self.signals[SIGNAL_NAMES.index(operand)])}
            # A column that is named like a figure, such as a length L1, is not that figure.
            if operand in self.units and not find_figure(operand):
                return {operand: self._read_column(operand)}
            if operand == FREQUENCY:
                raise ValueError(f"{name} needs a {FREQUENCY} column")
            if quantities := self._find_builtin(operand, figure.is_reciprocal, lambda _: {}):
                return quantities
            raise ValueError(f"{name} needs {operand}, which the data lacks")

        formula = parse_figure_formula(text)
        operands = self._resolve_operands(formula, find_operand)
        quantity = self._require_frequency(name, apply_formula(formula, operands))
        return replace(
            quantity, unit=figure.unit, title=figure.title.format(**title_fields).strip()
        )
