"""The warning of conflicting measurements."""

import re


def test_conflicts_are_named_by_file_in_order_of_ratio(cli, write_files):
    def format_sweep(factors):
        rows = (f"{v},{10.0 ** (v - 12) * factors.get(v, 1)}" for v in range(12))
        return "\n".join(["v,i", *rows])

    write_files(
        {
            "a.csv": format_sweep({}),
            "die2/b.csv": format_sweep({11: 1.1}),
            "die3/b.csv": format_sweep({4: 3}),
            "c.yaml": "data: '**/*.csv'\ninputs: [v]\noutputs: [i]\nsplit: {gross_errors: keep}",
        }
    )
    output = " ".join(cli("split c.yaml").output.split())
    assert "conflict at 2 points" in output
    assert re.findall(r"at v=(\d+) .*? in a\.csv .*? in (\S+) \(row (\d+)", output) == [
        ("4", "die3/b.csv", "29"),
        ("11", "die2/b.csv", "24"),
    ]
