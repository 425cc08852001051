"""The formats that rfann recognizes but does not read, and how to export data from each."""

import re
from typing import NamedTuple


class _Format(NamedTuple):
    description: str
    remedy: str
    suffixes: str = ""
    """A regular expression. It identifies only a file that could not be read as anything else."""
    signature: bytes = b""
    """A regular expression for the start of the file."""


_TOUCHSTONE_OR_CSV = "export the S-parameters as Touchstone, or the plot's data as CSV"
_FORMATS = (
    _Format(
        "a Git LFS pointer", "fetch the file with git lfs pull", "", rb"version https://git-lfs"
    ),
    _Format(
        "a Python pickle, which can run code when loaded",
        "save it with numpy.savez, DataFrame.to_csv or Network.write_touchstone",
        "pkl|pickle|joblib|ntwk|ns|pth?",
        rb"\x80[\x02-\x05]",
    ),
    _Format(
        "a Parquet or Arrow table",
        "convert it with DataFrame.to_csv, or pass the DataFrame to rfann.fit",
        "parquet|feather|arrow",
        rb"PAR1\x15|ARROW1\0",
    ),
    _Format(
        "a Cadence PSF result",
        "export the traces from ViVA as VCSV or CSV, or run spectre with -format nutascii",
        "psf",
        rb'(?s)HEADER\s+"PSFversion"|\0.{0,200}PSFversion',
    ),
    _Format(
        "an HSPICE result",
        "export the waveforms as CSV, or write Touchstone with .lin",
        r"(tr|ac|sw|mt|ma|ms)\d+",
    ),
    _Format("an ADS data set", "export it as MDIF or Touchstone with the Data File Tool", "ds|dds"),
    _Format("an Ansys Electronics Desktop project", _TOUCHSTONE_OR_CSV, "aedtz?|hfss"),
    _Format("a CST project or a Maury load-pull table", f"{_TOUCHSTONE_OR_CSV} or .spl", "cst"),
    _Format("an AWR project", _TOUCHSTONE_OR_CSV, "emp|emz|vin"),
    _Format("a Sonnet project", _TOUCHSTONE_OR_CSV, "sonx?|zon"),
    _Format("a COMSOL model", _TOUCHSTONE_OR_CSV, "mph"),
    _Format("a network analyzer's state", "save the data as Touchstone or CSV", "csa|sta|zvx|znx"),
    _Format("a Focus or Maury load-pull file", "export it as .spl, MDIF or CSV", "lp[cd]?(wave)?"),
    _Format("an IC-CAP model", "export its setups as MDM", "mdl"),
    _Format("an EasyEXPERT archive", "export the test results as CSV", "ztr|xtr"),
    _Format("a Sentaurus plot", "export the curves as CSV from SVisual", "tdr", rb"DF-ISE "),
    _Format("a LabVIEW TDMS file", "export it as a workbook or CSV", "tdms", rb"TDSm"),
    _Format("an Origin project", "export the worksheet as CSV", "opju?", rb"CPYU?A "),
    _Format("a MATLAB figure", "save the plotted arrays with save or writematrix", "fig"),
    _Format(
        "an Octave workspace",
        "save it with save -v7",
        "",
        rb"Octave-1-|# Created by Octave.*\s+# name:",
    ),
    _Format(
        "a schematic or netlist",
        "simulate it, and give the raw file or data set",
        "asc|sch|cir|net|sp|scs|qsch",
    ),
    _Format("an SQLite database", "export a table as CSV", "", rb"SQLite format 3\0"),
    _Format("an HDF5 file", "name it .h5 if rfann wrote it, or save it as .npz", "", rb"\x89HDF"),
    _Format("JSON", "convert it to CSV, as DataFrame.to_csv does", "jsonl?|ipynb"),
    _Format(
        "XML or HTML",
        "open it in its program, and save it as .xlsx or CSV",
        "",
        rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)",
    ),
    _Format(
        "a document or an image",
        "export the numbers as CSV from the program that plotted them",
        "docx?|pptx?",
        rb"%PDF-|\x89PNG|\xff\xd8\xff|GIF8[79]a",
    ),
    _Format(
        "a compressed archive",
        "unpack it first",
        "zip|tar",
        rb"\x1f\x8b|BZh[1-9]1AY|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd",
    ),
)


def describe_by_signature(head: bytes) -> str | None:
    """Return an error message if `head`, the start of a file, identifies a format."""
    matches = (each for each in _FORMATS if each.signature and re.match(each.signature, head))
    return next(map(_format_message, matches), None)


def describe_by_suffix(suffix: str) -> str | None:
    """Return an error message if the file `suffix` identifies a format."""
    matches = (f for f in _FORMATS if f.suffixes and re.fullmatch(rf"(?i)\.({f.suffixes})", suffix))
    return next(map(_format_message, matches), None)


def _format_message(file_format: _Format) -> str:
    return (
        f"rfann does not read this file, which is {file_format.description}; {file_format.remedy}"
    )
