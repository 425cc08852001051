"""Run nec2c on yagi.nec, and convert its report to yagi.csv: S11 and forward gain by frequency."""

import math
import re
import shutil
import subprocess
import sys
from pathlib import Path

if not shutil.which("nec2c"):
    sys.exit("nec2c is not installed (Debian, Ubuntu: sudo apt-get install nec2c)")
subprocess.run(["nec2c", "-i", "yagi.nec", "-o", "yagi.out"], check=True)


def parse_first_row(report: str, heading: str) -> list[float]:
    """Return the numbers in the first table row after `heading` in `report`."""
    table = report.partition(heading)[2]
    row = re.search(r"^ *\d.*", table, re.MULTILINE)[0]
    return [float(number) for number in re.findall(r"-?[\d.]+(?:E[-+]\d+)?", row)]


lines = ["freq,S11_re,S11_im,gain"]
for report in Path("yagi.out").read_text().split("FREQUENCY :")[1:]:
    freq_mhz = float(report.split()[0])
    feed = parse_first_row(report, "ANTENNA INPUT PARAMETERS")
    impedance, input_power = complex(*feed[6:8]), feed[10]
    # nec2c rounds the gain to 0.01 dB, which exceeds the model's error; fields have 5 digits.
    field = math.hypot(*parse_first_row(report, "RADIATION PATTERNS")[-4::2])
    gain = 10 * math.log10(field**2 / (59.96 * input_power))
    s11 = (impedance - 50) / (impedance + 50)
    lines.append(f"{freq_mhz * 1e6:.0f},{s11.real:.6f},{s11.imag:.6f},{gain:.4f}")
Path("yagi.csv").write_text("\n".join(lines) + "\n")
