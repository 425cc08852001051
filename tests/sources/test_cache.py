import os

import pytest

from rfann_cli.sources.cache import dependencies
from rfann_cli.utils.errors import RfannError

WRITE_RESULT = 'printf "y\\n$1\\n" > out.csv\n'
COPY_SECTION = {"command": "cp deck.csv out.csv", "templates": "deck.csv", "result": "out.csv"}


@pytest.fixture
def solver(project, tmp_path, monkeypatch):
    """A program on PATH, outside the project."""
    (directory := tmp_path / "tools").mkdir()
    (path := directory / "solver").write_text(f"#!/bin/sh\n{WRITE_RESULT}")
    path.chmod(0o755)
    monkeypatch.setenv("PATH", f"{directory}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("TOOLS", str(directory))
    return path


def append_comment(path):
    path.write_text(path.read_text() + "\n# edited\n")


@pytest.mark.parametrize(
    ("command", "edited_name"),
    [
        ("solver {x}", "solver"),
        ("SOLVER_PATH {x}", "solver"),
        ("timeout 60 nice -n 1 solver {x}", "solver"),
        ("sh -c 'true&&$TOOLS/solver {x}'", "solver"),
        ("sh {config_dir}/wrapper.sh {x}", "solver"),
        ("sh {config_dir}/wrapper.sh {x}", "k.env"),
        ("sh -c '. {config_dir}/k.env; solver {x}'", "k.env"),
        ("""sh -c '(cd "{config_dir}" && cat k.env); solver {x}'""", "k.env"),
        ("solver {x} --mesh={config_dir}/mesh_{x}.txt", "mesh_1.txt"),
        ("solver {x}", "lib/inner.lib"),
    ],
)
def test_edit_to_a_referenced_file_invalidates_the_cache_until_it_is_reverted(
    project, solver, command, edited_name
):
    (project.directory / "lib").mkdir()
    project.write_file("wrapper.sh", '. "$(dirname "$0")/k.env"\nPROGRAM=solver\n$PROGRAM "$1"')
    project.write_file("deck.cir", f'.include "{project.directory}/outer.lib"')
    project.write_file("outer.lib", ".LIB lib/inner.lib typical")
    project.write_file("lib/inner.lib", ".include ../outer.lib")
    project.write_file("k.env", "K=1")
    project.write_file("mesh_1.txt", "1")
    path = solver if edited_name == "solver" else project.directory / edited_name
    section = {"command": command.replace("SOLVER_PATH", str(solver)), "templates": "deck.cir"}
    original = path.read_text()
    for text, expected_count in ((original, 1), (original + "\n#", 2), (original, 2)):
        path.write_text(text)
        project.simulate(1, **section, result="out.csv")
        assert project.count_attempts() == expected_count


def test_edit_to_a_per_design_file_invalidates_only_that_design(project, solver):
    for x in (1, 2, 3):
        project.write_file(f"mesh_{x}.txt", "mesh")
    section = {"command": "solver {x} {config_dir}/mesh_{x}.txt", "result": "out.csv"}
    project.simulate(3, **section)
    append_comment(project.directory / "mesh_2.txt")
    assert (len(project.simulate(3, **section)), project.count_attempts()) == (3, 4)


def test_files_that_the_simulations_create_are_not_dependencies(project, solver):
    solver.write_text(f'#!/bin/sh\necho $$ > "$2"; echo $$ >> "$3"\n{WRITE_RESULT}')
    command = "solver {x} {config_dir}/field_{x}.dat {config_dir}/calls.txt"
    for count in (2, 3):
        project.simulate(count, command=command, result="out.csv")
    append_comment(solver)
    project.simulate(3, command=command, result="out.csv")
    assert project.count_attempts() == 6


def test_results_are_found_on_a_machine_without_the_solver(project, solver):
    project.simulate(2, command="solver {x}", result="out.csv")
    solver.unlink()
    assert len(project.simulate(2, command="solver {x}", result="out.csv")) == 2


@pytest.mark.parametrize(("name", "ignored_patterns"), [("python3.99", ()), ("solver", "solv*")])
def test_change_to_an_interpreter_or_ignored_program_keeps_the_cache(
    project, solver, name, ignored_patterns
):
    program = solver.rename(solver.with_name(name))
    for _ in range(2):
        project.simulate(
            1, command=f"{name} {{x}}", result="out.csv", ignore_changes=ignored_patterns
        )
        append_comment(program)
    assert project.count_attempts() == 1


def test_edit_during_a_campaign_does_not_mix_results(project):
    # The third simulation edits k.env, if the trigger file exists.
    project.write_file(
        "solve.sh",
        '[ -e "$2/trigger" -a $(ls .. | wc -l) = 3 ] && echo K=100 > "$2/k.env"\n'
        '. "$2/k.env"; printf "y\\n$(($1 * K))\\n" > out.csv',
    )
    project.write_file("k.env", "K=1")
    project.write_file("trigger", "")
    command = "sh {config_dir}/solve.sh {x} {config_dir}"
    section = {"command": command, "result": "out.csv", "parallel": 1}
    with pytest.raises(RfannError, match=r"k\.env.*generate\.ignore_changes"):
        project.simulate(4, **section)
    project.write_file("k.env", "K=1")
    (project.directory / "trigger").unlink()
    assert (project.simulate(4, **section)["y"].tolist(), project.count_attempts()) == (
        [1, 2, 3, 4],
        5,
    )


@pytest.mark.parametrize("edited_name", ["solve.sh", "deck.csv", "models.lib", "extra.txt"])
def test_edit_to_a_listed_file_invalidates_the_cache_until_it_is_reverted(project, edited_name):
    project.write_file("solve.sh", "cp deck.csv out.csv")
    project.write_file("deck.csv", "y\n{x}\n")
    project.write_file("deck.cir", '.include "{config_dir}/models.lib"')
    project.write_file("models.lib", "*")
    project.write_file("extra.txt", "*")
    section = COPY_SECTION | {"command": "sh {config_dir}/solve.sh", "depends_on": "extra.txt"}
    section["templates"] = ["deck.csv", "deck.cir"]
    original = (project.directory / edited_name).read_text()
    for text, expected_count in ((original, 2), (original + "\n", 4), (original, 4)):
        project.write_file(edited_name, text)
        project.simulate(2, **section)
        assert project.count_attempts() == expected_count
    assert project.directory / edited_name in project.create_source(**section).list_files()


def test_file_that_the_simulations_append_to_is_not_a_dependency(project):
    project.write_file("solve.sh", 'echo $1 >> "$2"; printf "y\\n$1\\n" > out.csv')
    command = "sh {config_dir}/solve.sh {x} {config_dir}/calls.txt"
    for count in (2, 3, 3):
        project.simulate(count, command=command, result="out.csv")
    assert sorted((project.directory / "calls.txt").read_text().split()) == ["1", "2", "3"]


def test_writing_to_an_empty_dependency_invalidates_the_cache(project):
    section = {"command": """sh -c 'printf "y\\n1$(cat "$0")\\n" > out.csv' {config_dir}/extra"""}
    for text, expected in [("", 1), ("2", 12)]:
        project.write_file("extra", text)
        assert project.simulate(1, **section, result="out.csv")["y"] == [expected]


def test_script_with_an_absolute_path_is_a_dependency(project):
    for value in (1, 2):
        project.write_file("solve.sh", f'printf "y\\n{value}\\n" > out.csv')
        command = ["sh", str(project.directory / "solve.sh"), "{x}"]
        assert project.simulate(1, command=command, result="out.csv")["y"] == [value]


def test_cache_is_reused_after_the_project_is_moved(project):
    project.write_file("deck.csv", "y\n{x}\n")
    project.simulate(2, **COPY_SECTION)
    project.rename("moved")
    project.simulate(2, **COPY_SECTION)
    assert project.count_attempts() == 2


def test_edit_to_a_transitively_imported_module_invalidates_the_cache(project):
    (project.directory / "lib").mkdir()
    project.write_file(
        "model.py", "from lib import outer\ndef solve(x): return {'y': outer.GAIN * x}"
    )
    project.write_file("lib/outer.py", "from .inner import GAIN")
    for gain in (2, 3):
        project.write_file("lib/inner.py", f"GAIN = {gain}")
        assert project.simulate(1, function="model.py:solve")["y"] == [gain]


@pytest.mark.parametrize(
    "command",
    [
        "sh -c 'PATH={config_dir}/bin:$PATH solver {x}'",
        "sh -c 'export PATH={config_dir}/bin${PATH:+:$PATH}; timeout 60 solver {x}'",
        "sh -c 'if true; then PATH={config_dir}/bin:$PATH; fi; sh {config_dir}/inner.sh {x}'",
        "sh -c '. {config_dir}/setup.sh; solver {x}'",
        "env PATH={config_dir}/bin:/usr/bin:/bin solver {x}",
        "env PATH={config_dir}/bin:/usr/bin:/bin sh job.sh",
        "sh {config_dir}/wrapper.sh {x}",
    ],
)
def test_solver_on_an_assigned_path_is_tracked_instead_of_the_shadowed_one(
    project, solver, command
):
    (project.directory / "bin").mkdir()
    local_solver = solver.copy_into(project.directory / "bin", preserve_metadata=True)
    project.write_file("inner.sh", 'solver "$1"')
    project.write_file("job.sh", "solver {x}")
    project.write_file("setup.sh", f'PREFIX="{project.directory}"\nPATH="$PREFIX/bin:$PATH"')
    project.write_file("wrapper.sh", 'export PATH="$(dirname "$0")/bin:$PATH"\nsolver "$1"')
    section = {"command": command, "templates": ["job.sh"] if "job.sh" in command else []}
    for edited_path, expected_count in ((solver, 1), (solver, 1), (local_solver, 2)):
        append_comment(edited_path)
        project.simulate(1, **section, result="out.csv")
        assert project.count_attempts() == expected_count


def test_path_assigned_for_one_program_does_not_apply_to_the_next(project, solver):
    for _ in range(2):
        append_comment(solver)
        project.simulate(1, command="sh -c 'PATH=/none true; solver {x}'", result="out.csv")
    assert project.count_attempts() == 2


@pytest.mark.parametrize(
    "script",
    [
        "cp {config_dir}/parts/*.txt .",
        "cat {config_dir}/p*/[ab].txt",
        "cp -r {config_dir}/parts .",
        ": --models={config_dir}/parts/",
        'cp -r "$TOOLS/../my project/parts" .',
    ],
)
def test_edited_added_or_deleted_member_of_a_file_set_invalidates_the_cache(
    project, solver, script
):
    def count_attempts_after_simulation():
        project.simulate(1, command=["sh", "-c", f"{script}; solver {{x}}"], result="out.csv")
        return project.count_attempts()

    (directory := project.directory / "parts").mkdir()
    (directory / "a.txt").write_text("1")
    assert count_attempts_after_simulation() == 1
    (directory / "a.txt").write_text("2")
    assert count_attempts_after_simulation() == 2
    (directory / "b.txt").write_text("3")
    assert count_attempts_after_simulation() == 3
    (directory / "a.txt").unlink()
    assert count_attempts_after_simulation() == 4
    (directory / "b.txt").rename(directory / "a.txt")
    (directory / "a.txt").write_text("1")
    (directory / "a.txt~").write_text("backup")
    assert count_attempts_after_simulation() == 4


@pytest.mark.parametrize(
    ("script", "edited_name"),
    [
        (": {config_dir} {config_dir}/ {config_dir}/. {config_dir}/.. {config_dir}/*", "notes.txt"),
        (": {config_dir}/run {config_dir}/r*", "run/notes.txt"),
        (": $TOOLS/", "../tools/notes.txt"),
        (": {config_dir}/large", "large/0"),
        (": {config_dir}/fields/*.txt", "fields/last.dat"),
        ("echo $$ > last.dat; cp last.dat {config_dir}/fields/", "fields/last.dat"),
        (": --output-dir {config_dir}/fields", "fields/last.dat"),
        ("mkdir -p {config_dir}/fields; : {config_dir}/fields/", "fields/last.dat"),
    ],
)
def test_project_run_output_and_installation_directories_are_not_dependencies(
    project, solver, monkeypatch, script, edited_name
):
    monkeypatch.setattr(dependencies, "_MAX_DIRECTORY_FILE_COUNT", 3)
    for name in ("large/0", "large/1", "large/2", "large/3", "fields/last.dat", edited_name):
        (project.directory / name).parent.mkdir(exist_ok=True)
        project.write_file(name, "1")
    for _ in range(2):
        project.simulate(1, command=["sh", "-c", f"{script}; solver {{x}}"], result="out.csv")
        append_comment(project.directory / edited_name)
    assert project.count_attempts() == 1


@pytest.mark.parametrize("has_input", [False, True])
def test_files_that_the_simulations_add_to_a_directory_are_not_dependencies(
    project, solver, has_input
):
    solver.write_text(
        f'#!/bin/sh\nmkdir -p "$2"; echo $$ | tee "$2/last" > "$2/$1"\n{WRITE_RESULT}'
    )
    if has_input:
        (project.directory / "case").mkdir()
        project.write_file("case/mesh", "1")
    section = {"command": "solver {x} {config_dir}/case", "result": "out.csv"}
    source, samples = project.create_source(**section), project.draw_samples({"x": [1, 2]})
    revision = source.compute_revision(samples, project.run_directory)
    for count in (1, 2, 2):
        project.simulate(count, **section)
    assert project.count_attempts() == 2
    assert source.compute_revision(samples, project.run_directory) == revision
    if has_input:
        project.write_file("case/mesh", "2")
        project.simulate(2, **section)
        assert project.count_attempts() == 4


def test_file_added_to_a_copied_directory_during_a_campaign_stops_it(project, solver):
    (project.directory / "parts").mkdir()
    project.write_file("parts/a.txt", "1")
    solver.write_text(f'#!/bin/sh\necho 2 > "$2/parts/b.txt"\n{WRITE_RESULT}')
    command = "sh -c 'cp -r {config_dir}/parts .; solver {x} {config_dir}'"
    with pytest.raises(RfannError, match=r"parts.*generate\.ignore_changes"):
        project.simulate(1, command=command, result="out.csv")
    assert project.list_cached_results() == []
