import numpy as np

import rfann_cli as rfann
from rfann_cli.design.spec import Spec
from rfann_cli.design.study import Study


def test_gradients_match_central_differences(exact_model):
    spec = Spec(goals=["S11 below -3 dB from 1 to 2 GHz"], points=5)
    response = Study(spec, rfann.load(exact_model), {}).build_response()
    (target,) = response.targets
    x = response.build_inputs(target, np.array([[0.3], [0.7], [0]]))
    step = np.array([[1e-6], [0], [0]])
    forward, backward = (
        response.compute_values(target, shifted, response.predict_outputs(shifted))
        for shifted in (x + step, x - step)
    )
    (gradient,) = response.compute_gradients(target, x, [0])
    np.testing.assert_allclose(gradient, (forward - backward) / 2e-6, rtol=1e-6)
