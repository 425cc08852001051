import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rfann_cli.training.cross_validation import GroupKFold


@given(design_count=st.integers(4, 40), seed=st.integers(0, 9))
def test_folds_are_disjoint_sets_of_whole_designs(build_problem, build_sweeps, design_count, seed):
    problem = build_problem(build_sweeps(design_count, 3), {})
    folds, rng = GroupKFold(problem, seed), np.random.default_rng(seed)
    first, second = (folds.sample_fold(fold_index, 1000, rng) for fold_index in (0, 1))
    assert len(first.table) == len(problem.table)
    assert len(first.validation) == 3 * folds.fold_size
    assert set(first.training["w"]).isdisjoint(first.validation["w"])
    assert set(first.validation["w"]).isdisjoint(second.validation["w"])
