"""The processor time and peak memory to read one file of each format, at two sizes.

Usage: python benchmarks/file_formats.py [ROWS]. Each file gives ROWS rows of two inputs and two
results, and then ten times as many. Start-up is not counted. The workbook needs XlsxWriter.
"""

import importlib.util
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import scipy.io

POINT_COUNT = 100
READ_SCRIPT = """
import pathlib, re, sys, time
import pyarrow.csv, python_calamine, scipy.io
from rfann_cli.io.dispatch import read_file
def get_peak_kilobytes():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
start_time, start_memory = time.process_time(), get_peak_kilobytes()
row_count = len(read_file(pathlib.Path(sys.argv[1])))
print(row_count, time.process_time() - start_time, (get_peak_kilobytes() - start_memory) / 1e3)
"""
RAW_HEADER = (
    "Title: a\nPlotname: DC\nFlags: real\nNo. Variables: 4\nNo. Points: {}\nVariables:\n"
    "\t0\tvd\tvoltage\n\t1\tvg\tvoltage\n\t2\tid\tcurrent\n\t3\tig\tcurrent\n"
)


def format_rows(template: str, rows: np.ndarray) -> str:
    """Return `template` for each of `rows`, with the cells as {0} to {3} and the index as {n}."""
    return "".join(template.format(*row, n=n) for n, row in enumerate(rows.tolist()))


def format_qucs(rows: np.ndarray) -> str:
    vd, vg = rows[:POINT_COUNT], rows[::POINT_COUNT]
    return (
        f"<Qucs Dataset 0.0.19>\n<indep vd {len(vd)}>\n{format_rows('{0}\n', vd)}</indep>\n"
        f"<indep vg {len(vg)}>\n{format_rows('{1}\n', vg)}</indep>\n"
        f"<dep y vd vg>\n{format_rows('{2}+j{3}\n', rows)}</dep>\n"
    )


def format_vcsv(rows: np.ndarray) -> str:
    curves = rows.reshape(-1, POINT_COUNT, 4)
    titles = [f"{name} (vg={vg})" for vg in curves[:, 0, 1] for name in ("id", "ig")]
    lines = [titles, *([each] * len(titles) for each in ("X, Y", "Re, Re", "vd, I", "V, A"))]
    cells = curves[..., [0, 2, 0, 3]].swapaxes(0, 1).reshape(POINT_COUNT, -1).tolist()
    header = "".join(f";{',;'.join(line)}\n" for line in lines)
    return f";Version, 1, 0\n{header}" + "".join(",".join(map(str, row)) + "\n" for row in cells)


def format_frequency_columns(rows: np.ndarray) -> str:
    header = ",".join(f"{name}_{n + 1}GHz" for n in range(POINT_COUNT) for name in "ab")
    cells = np.c_[rows[::POINT_COUNT, 1], rows[:, 2:].reshape(-1, 2 * POINT_COUNT)].tolist()
    return f"w,{header}\n" + "".join(",".join(map(str, row)) + "\n" for row in cells)


def write_workbook(path: Path, rows: np.ndarray) -> None:
    import xlsxwriter

    with xlsxwriter.Workbook(path, {"constant_memory": True}) as workbook:
        sheet = workbook.add_worksheet()
        for index, row in enumerate([list("abcd"), *rows.tolist()]):
            sheet.write_row(index, 0, row)


TEXT_FORMATS: dict[str, Callable[[np.ndarray], str]] = {
    "plain.csv": lambda rows: "a,b,c,d\n" + format_rows("{0},{1},{2},{3}\n", rows),
    "b1500.csv": lambda rows: (
        f"SetupTitle, a\nDimension1, {POINT_COUNT}\nDimension2, {len(rows) // POINT_COUNT}\n"
        "DataName, vd, vg, id, ig\n" + format_rows("DataValue, {0}, {1}, {2}, {3}\n", rows)
    ),
    "ade.csv": lambda rows: (
        "Point,Test,Output,Nominal\n"
        + format_rows('"Parameters: vd={0}, vg={1}",,,\n{n},t,id,{2}\n{n},t,ig,{3}\n', rows)
    ),
    "frequency-columns.csv": format_frequency_columns,
    "viva.vcsv": format_vcsv,
    "wrdata.txt": lambda rows: (
        " vd vg vd y y\n" + format_rows(" {0:.8e} {1:.8e} {0:.8e} {2:.8e} {3:.8e} \n", rows)
    ),
    "text.raw": lambda rows: (
        f"{RAW_HEADER.format(len(rows))}Values:\n"
        + format_rows("{n}\t{0}\n\t{1}\n\t{2}\n\t{3}\n", rows)
    ),
    "qucs.dat": format_qucs,
    "plan.spl": lambda rows: (
        "Number of Frequencies = 1\nVAR=<Pin>\nvalid gamma_ld1 Pin Pout\n"
        + format_rows("1 {1} {2} {0} {3}\n", rows)
    ),
    "template.mdf": lambda rows: (
        "VAR<> vg(1)\nBEGIN<> A\n% vd(1) y(3)\nV V\nEND<>\n"
        + format_rows("{1}\n{0} {2} {3}\n", rows)
    ),
    "suffixes.mdf": lambda rows: (
        f"BEGIN A\n% vd(1) vg(1) y(3)\n{format_rows('{0}m {1}u {2} {3}\n', rows)}END\n"
    ),
}
WRITERS: dict[str, Callable[[Path, np.ndarray], object]] = {
    **{n: lambda path, rows, f=f: path.write_text(f(rows)) for n, f in TEXT_FORMATS.items()},
    "binary.raw": lambda path, rows: path.write_bytes(
        f"{RAW_HEADER.format(len(rows))}Binary:\n".encode() + rows.tobytes()
    ),
    "arrays.npz": lambda path, rows: np.savez(path, X=rows),
    "arrays.mat": lambda path, rows: scipy.io.savemat(path, {"X": rows}, do_compression=True),
    **({"workbook.xlsx": write_workbook} if importlib.util.find_spec("xlsxwriter") else {}),
}


def measure_reading(path: Path, row_count: int) -> str:
    vg, vd = np.divmod(np.arange(row_count), POINT_COUNT)
    results = np.random.default_rng(0).random((row_count, 2)).round(9)
    WRITERS[path.name](path, np.c_[vd / 100, vg / 1000, results])
    output = subprocess.check_output([sys.executable, "-c", READ_SCRIPT, path], text=True)
    actual_count, seconds, megabytes = map(float, output.split())
    assert actual_count == row_count
    return f"{seconds:6.2f} s {megabytes:5.0f} MB"


def main(row_count: int = 20_000) -> None:
    with tempfile.TemporaryDirectory() as directory:
        for name in WRITERS:
            figures = [measure_reading(Path(directory, name), n * row_count) for n in (1, 10)]
            print(f"{name:22}", *figures, flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
