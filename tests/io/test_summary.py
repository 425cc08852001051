import re

from rfann_cli.data.grouping import find_group_columns
from rfann_cli.io.data_files import DataFiles

ONE_PORT = "# GHz S RI R 50\n1 0.2 0\n2 0.3 0\n"


def test_truncated_and_duplicate_sweeps_log_warnings(write_files, caplog):
    write_files({f"w{w}.s1p": ONE_PORT + "3 0.4 0\n" * (w != 2) for w in (1, 2, 3)})
    write_files({"w3p0.s1p": ONE_PORT + "3 0.5 0\n", "w4.s1p": ONE_PORT.replace("2 0.3", "3 0.3")})
    DataFiles(files=".", pattern="w{w}").read()
    assert re.search(r" w2\.s1p: .*truncated", caplog.text)
    assert re.search(r"w3p0\.s1p: .*pattern.*manifest", caplog.text)


def test_design_count_of_crossing_sweeps_matches_grouping(write_files, caplog):
    def format_blocks(outer, inner):
        rows = "".join(f"{x} {x}\n" for x in range(10))
        block = "VAR vb = {}\nVAR {} = {}\nBEGIN dc\n% {} id\n{}END\n"
        return "".join(block.format(b, outer, x, inner, rows) for b in (0, 1) for x in (2, 4))

    write_files({"a.mdf": format_blocks("vg", "vd"), "b.mdf": format_blocks("vd", "vg")})
    table = DataFiles(files=".").read()
    by = find_group_columns(table, ["vg", "vd", "vb"])
    assert f"{table.label_groups(by).max() + 1} designs" in caplog.text
