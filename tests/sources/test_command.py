import pytest
from pydantic import ValidationError

from rfann_cli.utils.errors import RfannError

FIXED_SWEEP_TEMPLATE = "freq,y\n1e9,{x}\n2e9,{x}\n3e9,{x}\n4e9,{x}\n"
COPY_SECTION = {"command": "cp deck.csv out.csv", "templates": "deck.csv", "result": "out.csv"}


def test_template_bytes_and_mode_are_preserved(project):
    script = project.directory / "go.sh"
    script.write_bytes(b"#!/bin/sh\n# 5 \xb5m\r\nprintf 'y\\n{x}\\n' > out.csv\n")
    script.chmod(0o755)
    assert project.simulate(1, command="./go.sh", templates="go.sh", result="out.csv")["y"] == [1]
    assert b"5 \xb5m\r\n" in next(project.run_directory.rglob("go.sh")).read_bytes()


def test_input_without_a_placeholder_logs_a_warning(project, caplog):
    project.write_file("deck.csv", "y\n1\n")
    project.simulate(1, **COPY_SECTION)
    assert "inputs.x" in caplog.text


def test_error_for_a_relative_script_path_suggests_config_dir(project):
    project.write_file("solve.sh", "")
    with pytest.raises(RfannError, match=r"\{config_dir\}/solve.sh"):
        project.simulate(1, command="sh solve.sh {x}", result="out.csv")


def test_partial_sweep_coverage_logs_a_warning(project, caplog):
    project.write_file("deck.s1p", "# GHz S RI R 50\n1 {x} 0\n2 0 {x}\n")
    inputs = {"x": {"values": [1]}, "freq": {"range": ["1 GHz", "9 GHz"], "sweep": 3}}
    project.simulate(inputs, command="cp deck.s1p a.s1p", templates="deck.s1p", result="a.s1p")
    assert "freq from 1 GHz to 2 GHz" in caplog.text


def test_result_is_accepted_only_with_a_listed_exit_code(project):
    section = {"command": "sh -c 'printf \"y\\n{x}\\n\" > out.csv; exit 3'", "result": "out.csv"}
    with pytest.raises(RfannError, match="exit status 3"):
        project.simulate(1, **section)
    assert project.simulate(1, **section, exit_codes=[0, 3])["y"] == [1]


@pytest.mark.parametrize(
    ("section", "pattern"),
    [
        ({"command": "solve {x} > out.csv"}, "'>'.*sh -c"),
        ({"command": "solve 'unclosed"}, "No closing quotation"),
        ({"command": ["solve", {"x": None}]}, r'"\{w\}"'),
        ({"result": "../out.csv"}, r"\.\./out\.csv"),
        ({"templates": ["a/deck", "b/deck"]}, "deck, deck"),
        ({"templates": "absent.cir"}, r"generate\.templates.*absent\.cir"),
        ({"command": "touch {x}.csv"}, r"out\.csv.* 1\.csv"),
        ({"command": "echo {xx}"}, r"\{xx\}.*'x'"),
        ({"command": "echo {x:mm}"}, r"generate\.command.*\{x:mm\}"),
        ({"command": "echo {x.start}"}, r"generate\.command.*\{x\.start\}"),
        ({"command": "no-such-solver {x}"}, "no-such-solver.*PATH"),
        ({"command": "./solve.sh {x}"}, r"\{config_dir\}/solve.sh"),
        ({"command": "{config_dir}/solve.sh {x}"}, "Permission denied"),
        ({"command": "echo no licence for {x}"}, "out.csv: no licence for 1"),
    ],
)
def test_invalid_section_raises_an_error_that_names_the_cause(project, section, pattern):
    project.write_file("solve.sh", "")
    with pytest.raises((ValidationError, RfannError), match=pattern):
        project.simulate(1, **{"command": "true {x}", "result": "out.csv"} | section)


def test_no_break_spaces_separate_arguments(project):
    project.write_file("deck.csv", FIXED_SWEEP_TEMPLATE)
    section = COPY_SECTION | {"command": COPY_SECTION["command"].replace(" ", "\N{NO-BREAK SPACE}")}
    assert project.simulate(2, **section)["y"].tolist() == [1] * 4 + [2] * 4
