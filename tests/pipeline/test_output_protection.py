"""A command replaces its own earlier output, and no other file."""

from pathlib import Path

import pytest

import rfann_cli as rfann

PREDICT = "predict runs/line/model.h5 --at length=3mm --at freq=1GHz,2GHz -o"


@pytest.mark.parametrize(
    "command",
    [
        f"{PREDICT} out.csv",
        f"{PREDICT} out.h5",
        "import runs/line/data.h5 -o out.csv",
        "import runs/line/data.h5 -o out.h5",
        "sample line.yaml -o out.h5",
        "report line.yaml -o out.html",
    ],
)
def test_only_an_unmodified_output_is_replaced(cli, line_config, command):
    model, output = rfann.train(line_config).read_bytes(), Path(command.split()[-1])
    for content in b"freq,gain\n1,2\n", model:
        output.write_bytes(content)
        assert "move it" in cli(command, status=1).stderr
        assert output.read_bytes() == content
    output.write_bytes(b"")
    cli(command)
    cli(command)
    output.write_bytes(truncated := output.read_bytes()[:-10])
    assert "move it" in cli(command, status=1).stderr
    assert output.read_bytes() == truncated


@pytest.mark.parametrize("name", ["lab.csv", "lab.h5"])
def test_file_that_resembles_a_prediction_is_not_replaced(cli, line_config, name):
    model = rfann.train(line_config).read_bytes()
    content = model[: len(model) // 2] if name == "lab.h5" else b"board,gain,in_range\n1,2.5,1\n"
    Path(name).write_bytes(content)
    assert "move it" in cli(f"{PREDICT} {name}", status=1).stderr
    assert Path(name).read_bytes() == content


def test_imported_csv_is_replaced_only_if_unmodified(cli):
    source, output = Path("a.csv"), Path("out.csv")
    for value in "23":
        source.write_text(f"w,y\n1,{value}\n")
        cli("import a.csv -o out.csv")
        assert float(output.read_text().split(",")[-1]) == float(value)
    for name in "out.csv", "mine.csv":
        Path(name).write_text("w,y\n7,8\n")
        assert "move it" in cli(f"import a.csv -o {name}", status=1).stderr
        assert Path(name).read_text() == "w,y\n7,8\n"
