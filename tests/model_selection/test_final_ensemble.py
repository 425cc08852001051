from dataclasses import replace

import numpy as np
import pytest

from rfann_cli.estimators.ensemble.fold_ensemble import FoldEnsemble
from rfann_cli.graph import Graph, affine
from rfann_cli.model_selection.final_ensemble import Ensemble, add_ripple_correction
from rfann_cli.training.cross_validation import GroupKFold


@pytest.mark.parametrize("is_common", [True, False])
def test_ripple_is_corrected_only_if_common_to_all_designs_and_within_max_weights(
    build_problem, build_sweeps, rng, is_common
):
    x = build_sweeps(24, 20)
    ripple = np.tile(rng.normal(size=20), 24) if is_common else rng.normal(size=480)
    problem = build_problem(x, {"y": x["w"] + 0.02 * ripple})
    (w, _), (y,) = problem.inputs, problem.outputs
    gain = y.gain / w.gain
    network = Graph.trace(lambda x: affine(x, [gain, 0], y.offset - gain * w.offset), 2)
    fold = FoldEnsemble([network], GroupKFold(problem, 0).sample_fold(0, 1000, rng))
    ensemble = Ensemble([], FoldEnsemble([network], problem), [fold])
    assert add_ripple_correction(ensemble, 10).final.ripple_rank is None
    assert add_ripple_correction(ensemble, 1000).final.ripple_rank == (0 if is_common else None)
    assert (replace(fold, ripple_rank=0).validation_loss < fold.validation_loss / 100) == is_common
