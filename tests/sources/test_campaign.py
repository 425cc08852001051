import logging
import pickle
import signal
import subprocess
import sys

import pytest
from polling import wait_for_exit, wait_until

from rfann_cli.data.table import concatenate
from rfann_cli.sources.simulator import merge_failures
from rfann_cli.utils.errors import RfannError, UsageError

WRITE_RESULT = 'printf "y\\n$1\\n" > out.csv'


def write_solver(project, prologue=""):
    """Return the section of a script for y = x, with x as $1 and the config's directory as $2."""
    project.write_file("solve.sh", f"{prologue}\n{WRITE_RESULT}")
    return {"command": "sh {config_dir}/solve.sh {x} {config_dir}", "result": "out.csv"}


def test_only_uncached_designs_are_simulated(project):
    section = write_solver(project)
    for high, level_count in ((0.5, 5), (0.8, 8)):
        table = project.simulate({"x": {"range": [0.1, high], "levels": level_count}}, **section)
        assert table["y"].tolist() == table["x"].tolist() == sorted(table["x"])
        assert project.count_attempts() == len(table) == level_count


def test_concurrency_reaches_but_never_exceeds_parallel(project):
    # Each simulation waits until three have started, then counts those that are running.
    section = write_solver(
        project,
        'touch "$2/running.$1" "$2/started.$1"\n'
        'while [ $(ls "$2" | grep -c ^started) -lt 3 ]; do sleep 0.01; done\n'
        'ls "$2" | grep -c ^running >> "$2/counts"; rm "$2/running.$1"',
    )
    project.simulate(9, **section, parallel=3, timeout=600)
    assert max(map(int, (project.directory / "counts").read_text().split())) == 3


def test_failed_attempt_is_retried(project):
    prologue = 'if mkdir "$2/tried.$1"; then echo invalid > out.csv; exit 1; fi'
    assert project.simulate(3, **write_solver(project, prologue), retries=1)["y"].tolist() == [
        1,
        2,
        3,
    ]
    assert project.count_attempts() == 6


def test_failure_is_listed_with_its_log_and_retried_by_the_next_campaign(project, caplog):
    section = write_solver(project, '[ $1 = 3 -a ! -e "$2/fixed" ] && echo diverged && exit 1')
    failure_log = project.run_directory / "failed.txt"
    with caplog.at_level(logging.DEBUG, "rfann"):
        assert project.simulate(5, **section)["x"].tolist() == [1, 2, 4, 5]
    assert "x=3: exit status 1: diverged" in caplog.text
    assert ", 1 failed" in caplog.text
    log_path = failure_log.read_text().split("log: ")[1].strip()
    assert (project.directory / log_path).read_text() == "diverged\n"
    project.write_file("fixed", "")
    assert (len(project.simulate(5, **section)), project.count_attempts()) == (5, 6)
    assert not failure_log.exists()


def test_merge_failures_returns_one_exclusion_with_all_failed_designs(project):
    section = write_solver(project, "[ $1 = 2 -o $1 = 7 ] && exit 1") | {"max_failures": 1}
    tables = [project.simulate({"x": {"values": x}}, **section) for x in ([1, 2], [6, 7])]
    (exclusion,) = merge_failures(concatenate(tables)).exclusions
    assert (exclusion.reason, exclusion.row_count) == ("failed_simulation", 2)
    assert exclusion.points["x"].tolist() == [2, 7]


def test_result_with_too_few_rows_fails_only_its_design(project):
    project.write_file("solve.sh", f"{WRITE_RESULT}; [ $1 = 3 ] || echo 2 >> out.csv")
    inputs = {"x": {"values": [1, 2, 3, 4, 5]}, "v": {"sweep": [0, 1]}}
    section = {"command": "sh {config_dir}/solve.sh {x} {v}", "result": "out.csv", "parallel": 1}
    assert set(project.simulate(inputs, **section)["x"]) == {1, 2, 4, 5}
    assert "x=3" in (project.run_directory / "failed.txt").read_text()


def test_damaged_cached_result_is_named_in_the_error(project):
    section = write_solver(project)
    project.simulate(1, **section)
    (result_path,) = project.list_cached_results()
    result_path.write_text("")
    with pytest.raises(RfannError, match=rf"{result_path.name}.*delete"):
        project.simulate(1, **section)


def test_campaign_stops_after_five_initial_failures(project):
    with pytest.raises(RfannError, match="5 designs"):
        project.simulate(100, **write_solver(project, "exit 1"), parallel=1)
    assert project.count_attempts() == 5


def test_exceeding_max_failures_stops_the_campaign_and_keeps_its_results(project):
    section = write_solver(project, "[ $(($1 % 3)) = 0 ] && exit 1")
    with pytest.raises(RfannError, match=r"4 of 30.*generate\.max_failures"):
        project.simulate(30, **section, max_failures="10%", parallel=1)
    assert len(project.simulate(30, **section, max_failures="50%")) == 20
    assert project.count_attempts() == 30 + 4


def test_timeout_fails_a_solver_that_never_exits(project):
    section = write_solver(project, "while sleep 600; do :; done")
    with pytest.raises(RfannError, match=r"timed out after 0\.01 s"):
        project.simulate(1, **section, timeout="10 ms")


def test_timeout_kills_the_whole_process_tree(project, timeout_trigger):
    # One descendant is orphaned, and the other expires the timeout from a new session.
    project.write_file(
        "detach.py",
        f"import os, time\nos.setsid()\nopen({str(timeout_trigger)!r}, 'w')\ntime.sleep(6000)",
    )
    section = write_solver(
        project,
        '(sleep 6000 & echo $! $$ >> "$2/pids")\n'
        f"""sh -c 'echo $$ >> "$0/pids"; exec "{sys.executable}" -S "$0/detach.py"' "$2" &\nwait""",
    )
    with pytest.raises(RfannError, match="timed out"):
        project.simulate(1, **section, timeout="1 s")
    pids = (project.directory / "pids").read_text().split()
    assert len(pids) == 3
    wait_for_exit(pids)


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
def test_killed_campaign_leaves_no_solver_and_repeats_only_interrupted_designs(
    project, signal_number
):
    section = write_solver(
        project,
        'if [ ! -e "$2/resumed" -a $(ls .. | wc -l) -gt 6 ]; then\n'
        '  echo y > out.csv; sleep 6000 & echo $! $$ >> "$2/pids"; wait\nfi',
    )
    samples = project.draw_samples({"x": [0, 1]}, count=12)
    source = project.create_source(**section, parallel=2)
    program = (
        "import pickle, signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "source, *arguments = pickle.load(sys.stdin.buffer); source.simulate(*arguments)"
    )
    pid_file = project.directory / "pids"
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE) as campaign:
        try:
            campaign.stdin.write(pickle.dumps((source, samples, project.run_directory)))
            campaign.stdin.close()
            wait_until(lambda: pid_file.exists() and len(pid_file.read_text().split()) == 4)
        finally:
            campaign.send_signal(signal_number)
    wait_for_exit(pid_file.read_text().split())
    project.write_file("resumed", "")
    assert source.simulate(samples, project.run_directory)["y"].tolist() == samples["x"].tolist()
    assert project.count_attempts() == 12 + 2


@pytest.mark.parametrize("shard_indices", [(0, 1, 2), (1, 2, 3)])
def test_shards_partition_the_designs_and_simulate_reads_their_results(project, shard_indices):
    source, run_directory = project.create_source(**write_solver(project)), project.run_directory
    samples = project.draw_samples({"x": [0, 1]}, count=8)
    counts = [source.simulate_shard(samples, run_directory, index, 3) for index in shard_indices]
    assert sorted(counts) == [2, 3, 3]
    assert len(source.simulate(samples, run_directory)) == project.count_attempts() == 8
    assert source.simulate_shard(samples, run_directory, 10, 10) == 0
    with pytest.raises(UsageError, match="4/3"):
        source.simulate_shard(samples, run_directory, 4, 3)
