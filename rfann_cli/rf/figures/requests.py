"""The options `--derive` and `--pairs`, which name figures and define them without a config."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass

from pydantic import TypeAdapter, ValidationError

from rfann_cli.rf.figures.definitions import NO_DEFINITIONS, Definitions, Pairs
from rfann_cli.utils.errors import SettingError

_DEFINITION = re.compile(r"\s*(\w+)\s*=(?!=)(.*)", re.DOTALL)
PairOptions = Sequence[str | Sequence[int]]


@dataclass(frozen=True)
class FigureRequest:
    derive: Sequence[str] = ()
    """Each is a name, or a definition such as `n=sqrt(L2/L1)`."""
    pairs: PairOptions = ()
    """Each is two ports, or text such as `1,2`."""

    def parse_names(
        self, columns: Container[str], definitions: Definitions = NO_DEFINITIONS
    ) -> tuple[list[str], Definitions]:
        """Return the requested names, and `definitions` with the request's pairs and formulas."""
        names, formulas = [], dict(definitions.derive)
        for text in [self.derive] if isinstance(self.derive, str) else self.derive:
            if match := _DEFINITION.fullmatch(text):
                if match[1] in columns:
                    raise SettingError("derive", f"{match[1]} is a column; choose another name")
                formulas[match[1]] = match[2]
            names.append(match[1] if match else text)
        return names, Definitions(self._parse_pairs() or definitions.pairs, formulas)

    def _parse_pairs(self) -> Pairs:
        ports = [pair.split(",") if isinstance(pair, str) else pair for pair in self.pairs]
        try:
            pairs: Pairs = TypeAdapter(Pairs).validate_python(ports)
        except ValidationError as error:
            raise SettingError(
                "pairs", "give each as two port numbers that no other has: --pairs 1,2 --pairs 3,4"
            ) from error
        return pairs
