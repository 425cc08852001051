"""The number of solver runs that `rfann optimize` and its peers need to meet a spec.

Usage: python benchmarks/optimizing.py [PROBLEM...] [--methods METHOD...] [--seeds 5]
[--budget 300] [--dir DIRECTORY]

The methods are rfann, rfann-coarse, rfann-misled, COBYQA, CMA-ES and BoTorch. With --dir, results
are cached. rfann's search has its default settings, and is called without the simulation cache.
"""

import argparse
import json
import math
import tempfile
import time
from pathlib import Path

import numpy as np
from design_problems import PROBLEMS, Problem
from optimizing_peers import PEERS, count_peer_runs

COARSE_COST = 0.05


def count_rfann_runs(method: str, problem: Problem, seed: int, max_run_count: int) -> dict:
    """Return the number of fine runs until the goals are met, or else infinity, and of coarse."""
    from rfann_cli.data.table import Table
    from rfann_cli.design.search.problem import SearchProblem, build_template
    from rfann_cli.design.search.search import Search
    from rfann_cli.design.spec import Spec
    from rfann_cli.design.study import Study
    from rfann_cli.models.scaling import Column

    freq, ranges = problem.freq, problem.draw_ranges(seed)
    inputs = [
        Column(name=f"x{index}", low=low, high=high) for index, (low, high) in enumerate(ranges)
    ]
    inputs.append(Column(name="freq", unit="Hz", low=freq[0], high=freq[-1]))
    goals = [
        f"{name} {operator} {bound} {'' if name == 'current' else 'dB'} from {low} to {high} Hz"
        for name, operator, bound, low, high in problem.limits
    ]
    study = Study(Spec(goals=goals), build_template(inputs, ["freq"]), {})
    coarse_cost = None if method == "rfann" else COARSE_COST
    search = Search(SearchProblem(study, study.build_space()), seed, coarse_cost)
    run_count, coarse_count, step_seconds, is_covered = 0, 0, [], []
    while run_count < max_run_count:
        start_time = time.process_time()
        if not (proposals := search.propose_designs(1)):
            break
        step_seconds.append(time.process_time() - start_time)
        design, _, is_coarse, predictions = proposals[0]
        design = design[:-1]
        run_count, coarse_count = run_count + (not is_coarse), coarse_count + is_coarse
        # The misleading source has every range reversed.
        is_reversed = is_coarse and method == "rfann-misled"
        outputs = problem.solve(
            ranges.sum(axis=1) - design if is_reversed else design, freq, is_coarse
        )
        columns = {f"x{index}": np.full(len(freq), value) for index, value in enumerate(design)}
        table = Table(columns | {"freq": freq}).assign(
            outputs, {"gain": "dB", "front_to_back": "dB"}
        )
        search.add_trial(proposals[0], [table])
        if predictions is not None and not is_coarse:
            worst = [each.min() for each in problem.select_margins(outputs)]
            is_covered += (np.abs(worst - predictions[0]) <= predictions[1]).tolist()
    is_met = np.concatenate(problem.compute_margins(design)).min() >= 0 and not is_coarse
    return {
        "runs": run_count if is_met else math.inf,
        "coarse_runs": coarse_count,
        "step_seconds": step_seconds,
        "is_covered": is_covered,
    }


def measure_runs(name: str, method: str, seed: int, budget: int, directory: Path) -> dict:
    """Return the result of one search, from `directory` if it is there."""
    if not (path := directory / f"{name}-{method}-{seed}.json").exists():
        if method in PEERS:
            result = {"runs": count_peer_runs(method, PROBLEMS[name], seed, budget)}
        else:
            result = count_rfann_runs(method, PROBLEMS[name], seed, budget)
        path.write_text(json.dumps(result | {"budget": budget}))
    return json.loads(path.read_text())


def format_results(results: list[dict]) -> str:
    """Return the median number of runs, and the number of seeds that met the goals."""
    runs = [result["runs"] for result in results]
    median = np.median(runs)
    text = f"{median:.0f}" if np.isfinite(median) else f"over {results[0]['budget']}"
    if coarse_count := np.median([result.get("coarse_runs", 0) for result in results]):
        text += f" + {coarse_count:.0f} coarse"
    return f"{text} ({np.isfinite(runs).sum()}/{len(runs)})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=list(PROBLEMS))
    parser.add_argument("--methods", nargs="+", default=["rfann", *PEERS])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--budget", type=int, default=300)
    parser.add_argument("--dir", type=Path)
    options, all_results = parser.parse_args(), []
    print(f"| Problem | {' | '.join(options.methods)} |\n{'|---' * (len(options.methods) + 1)}|")
    with tempfile.TemporaryDirectory() as temporary_directory, np.errstate(all="ignore"):
        directory = options.dir or Path(temporary_directory)
        directory.mkdir(parents=True, exist_ok=True)
        for name in options.problems:
            cells = []
            for method in options.methods:
                seeds = range(options.seeds)
                results = [
                    measure_runs(name, method, seed, options.budget, directory) for seed in seeds
                ]
                cells.append(format_results(results))
                all_results += results
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
    seconds, is_covered = (
        [value for result in all_results for value in result.get(key, [])]
        for key in ("step_seconds", "is_covered")
    )
    if is_covered:
        print(f"A step took {np.mean(seconds):.2f} s on average, {max(seconds):.1f} s at most.")
        print(f"rfann's intervals covered {np.mean(is_covered):.0%} of {len(is_covered)} margins.")


if __name__ == "__main__":
    main()
