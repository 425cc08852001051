"""Translating the column headings of particular programs into the notations that `labels` has."""

import re

_ENTRY = r"(?P<entry>[SYZHG]\(\d+,\d+\))"
_AWR_FORMS = {
    rf"DB\(\|{_ENTRY}\|\)": "dB({})",
    rf"\|{_ENTRY}\|": "mag({})",
    rf"AngU?\({_ENTRY}\)": "ang({})",
    rf"Re\({_ENTRY}\)": "re({})",
    rf"Im\({_ENTRY}\)": "im({})",
}
_AWR_MEASUREMENTS = {
    re.compile(
        rf"(?i)(?:(?P<prefix>[^:]+): ?)?{measurement}(?:\[[\d*Xx, ]+\])?(?P<unit> ?\(\w+\))?"
        r"(?: : (?P<suffix>.+?)(?P<last_unit> \((?:deg|rad|db|ohm|m?s)\))?)?"
    ): form
    for measurement, form in _AWR_FORMS.items()
}
"""The name of a schematic or data file precedes or follows: `DB(|S(2,1)|) : Stage`."""
_RECEIVERS = r"(?:[abABCDR]\d*(?:/[abABCDR]\d*)?, ?\d+|S[dcs]{2}\d\d)"
_REPLACEMENTS = [
    # CST may add the mode to each port, and the number of the run: `S2(1),1(1) (12)`.
    (r"^([SYZ]\d+)(?:\(1\))?,(\d+)(?:\(1\))?(?: \(\d+\))?", r"\1,\2"),
    # Palace: `|S[2][1]| (dB)` and `arg(S[2][1]) (deg.)`.
    (r"(?i)\b([SYZ])\[(\d+)\]\[(\d+)\]", r"\1[\2,\3]"),
    (r"(?i)\(deg\.\)$", "(deg)"),
    # Qucs: `r S[1,1]` and `i out.v`.
    (r"(?i)^r (\w+\[\d+,\d+\]|[^\s(\[]+\.[vi]b?)$", r"re(\1)"),
    (r"(?i)^i (\w+\[\d+,\d+\]|[^\s(\[]+\.[vi]b?)$", r"im(\1)"),
    # Keysight's analyzers: `b2/a1,1(DB)`, `Sdd21(DEG)` and `A/R1,1 Log Mag(dB)`.
    (rf"^({_RECEIVERS})\((DB|DEG|REAL|IMAG|MAG)\)$", r"\2(\1)"),
    (rf"^({_RECEIVERS}) Log Mag\(dB\)$", r"dB(\1)"),
    (rf"^({_RECEIVERS}) Phase\((?:deg|\N{{DEGREE SIGN}})\)$", r"deg(\1)"),
]
_COMPILED_REPLACEMENTS = [(re.compile(pattern), text) for pattern, text in _REPLACEMENTS]


def translate_heading(heading: str) -> str:
    """Return `heading` in a general notation, or unchanged if it is in no vendor's."""
    for pattern, form in _AWR_MEASUREMENTS.items():
        if match := pattern.fullmatch(heading):
            # The document qualifies the matrix, so that the option `network` can select it.
            document = re.sub(r"\W+", "_", match["prefix"] or match["suffix"] or "").strip("_")
            operand = f"{document}.{match['entry']}" if document else match["entry"]
            return form.format(operand) + (match["unit"] or match["last_unit"] or "")
    for pattern, replacement in _COMPILED_REPLACEMENTS:
        heading = pattern.sub(replacement, heading)
    return heading
