"""The settings that apply to reading any one data file."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from rfann_cli.rf.conversions import WaveDefinition
from rfann_cli.utils.settings import Names, Settings, with_unit
from rfann_cli.utils.units import to_si


def _validate_unit(unit: str) -> str:
    to_si(unit)
    return unit


Unit = Annotated[str, AfterValidator(_validate_unit)]
Impedance = Annotated[float, with_unit("ohm"), Field(gt=0)]


class ReadOptions(Settings):
    units: dict[str, Unit] = Field(default_factory=dict)
    """The unit of each column or parameter whose file states none, such as `{w: um}`."""
    network: str | None = None
    """The set of S-parameters to read from a file that has several, such as `S_deemb`."""
    table: Annotated[str, Field(coerce_numbers_to_str=True)] | None = None
    """The sheet, plot, test or array to read from a file that has several; `*` matches any text."""
    wide: str | Literal[False] | None = None
    """The quantity in columns headed by frequencies, such as `S11_db`; false keeps such columns."""
    reference: Impedance = 50.0
    """The reference impedance that S-parameters are renormalized to."""
    file_reference: Impedance | None = None
    """The reference impedance of files that state none (CSV, MDM); by default 50 ohm."""
    waves: WaveDefinition | None = None
    """The wave definition of files with complex port impedances; by default travelling."""
    columns: Names = ()
    """The column names of a text table that has no header row."""
    text: Names = ()
    """Columns and fields to read as text even where they look like numbers, such as `1V8`."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark of a text table whose numbers are ambiguous, such as 1,234."""
    non_finite: Literal["refuse", "drop", "keep"] = "refuse"
    """For empty, NaN or infinite cells: refuse the file, drop their rows, or keep them as NaN."""
