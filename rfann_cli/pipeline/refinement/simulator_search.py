"""`rfann optimize CONFIG` with a solver in the loop, which rfann or the user runs."""

from typing import Any

from rfann_cli import models
from rfann_cli.data.table import Table
from rfann_cli.design import pareto
from rfann_cli.design.optimizer import optimize_study
from rfann_cli.design.search.search import Search
from rfann_cli.design.search.trials import Proposal, Purpose
from rfann_cli.design.spec import Spec
from rfann_cli.design.study import Study
from rfann_cli.io import artifacts
from rfann_cli.pipeline import generation, stages
from rfann_cli.pipeline.refinement import run_extension
from rfann_cli.pipeline.refinement.search_journal import compute_spec_digest, read_journal
from rfann_cli.pipeline.refinement.search_problem import build_search_problem
from rfann_cli.pipeline.refinement.search_session import SearchSession, Stop
from rfann_cli.pipeline.runs import Run
from rfann_cli.utils.errors import RfannError, SettingError
from rfann_cli.utils.progress import log

Results = dict[str, Any]
RUNS_PER_VARIABLE, BASE_RUN_COUNT = 10, 20  # of the default budget
_FRONT_GAIN_TOLERANCE = 0.02  # of an objective's scale


def needs_search(run: Run, spec: Spec) -> bool:
    """Return whether designs are to be simulated. With `data`, a budget asks for that."""
    return not run.config.data or spec.max_simulations is not None


def optimize_with_simulator(run: Run, spec: Spec, is_pareto: bool) -> Results:
    """Return the results of `rfann optimize`.

    If the config has a `sample`, the search starts at the optimum of the model trained on it.
    """
    has_sample = bool(run.config.generate) and "sample" in run.config.model_fields_set
    data, model_results = _read_data(run, has_sample), {}
    digest = compute_spec_digest(spec, is_pareto)
    designs = [entry.design for entry in read_journal(run.directory) if entry.spec == digest]
    if has_sample and not is_pareto and len(designs) < 2:  # or else the search has taken over
        model = models.load(run.update_stage(stages.TRAIN))
        model_results = optimize_study(Study(spec, model, run.config.ranges))
        if not all(map(_is_met_within_uncertainty, model_results["goals"])):
            return model_results
        designs = [model_results["design"]]
    problem = build_search_problem(
        run.config, spec, data, designs[0] if has_sample and designs else {}
    )
    session = SearchSession(run, problem, data, is_pareto)
    session.load_trials()
    if model_results and len(session.entries) < 2:
        design = problem.study.encode_design(model_results["design"], problem.space.base)
        if not session.entries:
            session.simulate_proposals([Proposal(design, Purpose.MODEL)])
        if confirmed := session.history.confirm_design(design, model_results):
            return confirmed | {"simulations": session.run_count, "stop": "met"}

    default_count = RUNS_PER_VARIABLE * len(problem.space.variables) + BASE_RUN_COUNT
    max_run_count = spec.max_simulations or default_count * problem.corner_count * (1 + is_pareto)
    if max_run_count < problem.corner_count:
        raise SettingError("max_simulations", f"one design needs {problem.corner_count} runs")
    if has_sample and len(session.entries) > 1:  # each command has a budget of its own
        max_run_count += session.run_count
    if is_pareto:
        stop = _trace_front(session, max_run_count)
    else:
        stop = session.run_stage(_create_search(session), 0, max_run_count)
    session.add_designs_to_run()
    if stop != "proposed" and not run.config.generate:
        run_extension.remove_proposal(run)
    results = session.history.build_results(is_pareto, is_pending=stop == "proposed")
    proposal = {"proposal": str(session.proposal_path)} if session.proposal_path else {}
    return results | {"simulations": session.run_count, "stop": stop} | proposal


def _create_search(session: SearchSession, **fields: Any) -> Search:
    config = session.run.config
    coarse = config.generate.coarse if config.generate else None
    seed = config.seed + session.problem.study.spec.seed
    return Search(session.history.problem, seed, coarse.relative_cost if coarse else None, **fields)


def _trace_front(session: SearchSession, max_run_count: int) -> Stop:
    """Solve each subproblem in turn, on all results so far and with its part of the budget."""
    point_count = session.problem.study.spec.front_points
    history, corner_count = session.history, session.problem.corner_count
    stop: Stop = "converged"
    while not history.problem.resolved_grid:  # the goals can be resolved only on a result
        run_count = session.run_count
        limit = run_count + corner_count if session.run.config.generate else max_run_count
        stop = session.run_stage(_create_search(session), 0, min(limit, max_run_count))
        if session.run_count == run_count:
            return stop
    subproblems = pareto.generate_subproblems(
        history.problem.grid.targets, point_count, history.list_gains
    )
    for stage, subproblem in enumerate(subproblems):
        search = _create_search(session, gain_tolerance=_FRONT_GAIN_TOLERANCE)
        search.problem = search.problem.replace_targets(subproblem)
        used_count = session.count_runs(before_stage=stage)
        # A stage may use almost twice its share, since the first ones have the most to learn.
        share = 2 * (max_run_count - used_count) // max(point_count - stage + 2, 2)
        stop = session.run_stage(search, stage, used_count + share)
        if stop == "proposed":
            break
    return stop


def _read_data(run: Run, has_sample: bool) -> Table | None:
    """Return the results of the config's sample or files; None if there are none yet."""
    if run.config.data:
        try:
            run.config.data.list_paths()
        except RfannError as error:
            if len({entry.setup for entry in read_journal(run.directory)}) > 1:
                raise  # there have been results before
            log.info("There are no results yet (%s).", error)
            return None
    elif not has_sample:
        return None
    return artifacts.read_table(run.update_stage(generation.GENERATE))


def _is_met_within_uncertainty(outcome: Results) -> bool:
    return bool(outcome["met"] or outcome["margin"] + (outcome["uncertainty"] or 0) >= 0)
