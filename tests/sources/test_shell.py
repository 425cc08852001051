import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rfann_cli.data.table import Table
from rfann_cli.sources.syntax.placeholders import substitute_placeholders
from rfann_cli.sources.syntax.shell import quote_in_context


@pytest.mark.parametrize(
    "script",
    [
        "printf %s {config_dir}/x",
        'printf %s "{config_dir}/x"',
        "printf %s '{config_dir}/x'",
        """: "it's" \\" # don't\nprintf %s {config_dir}/x""",
        'printf %s "$(printf %s {config_dir}/x)"',
        'printf %s "$(printf %s "{config_dir}")/x"',
        'value=`printf %s {config_dir}/x`; printf %s "$value"',
        "cat <<END\n{config_dir}/x\nEND",
        "cat <<'END'\n{config_dir}/x\nEND",
        ": <<END\nit's\nEND\nprintf %s {config_dir}/x",
        'sh -c "printf %s {config_dir}/x"',
        """sh -c 'printf %s "{config_dir}/x"'""",
    ],
)
@settings(max_examples=15)
@given(st.text("a $()'\"`\\;#*", min_size=1))
def test_substituted_variable_is_literal_text_in_every_shell_context(script, value):
    substituted = substitute_placeholders(
        script, Table({}), {"config_dir": value}, quote=quote_in_context
    )
    output = subprocess.run(["sh", "-c", substituted], capture_output=True, text=True, check=True)
    assert output.stdout.rstrip("\n") == f"{value}/x"


@pytest.mark.parametrize(
    "section",
    [
        {"command": "env A=1 sh -ec 'cp {config_dir}/y.csv out.csv # {x}'"},
        {"command": "sh job {x}", "templates": "job"},
    ],
)
def test_command_runs_in_a_directory_with_shell_syntax_in_its_name(project, section):
    project.rename("it's $(exit 1) here")
    project.write_file("y.csv", "y\n5\n")
    project.write_file("job", "cp {config_dir}/y.csv out.csv")
    assert project.simulate(1, **section, result="out.csv")["y"] == [5]
