"""One peer on one task: `accuracy_peers.py PEER DATA.npz SECONDS` prints its test predictions.

This script does not import rfann, so it can run in a separate environment. The arrays in DATA.npz
are (rows, columns), with the swept input last. All but kriging's inputs are scaled to [-1, 1].
"""

import json
import sys
import time
import warnings
from functools import partial

import numpy as np
from training_peers import build_jax_peer

MAX_PRINCIPAL_COMPONENTS = 40


def predict_with_kriging(
    x: np.ndarray, y: np.ndarray, test_x: np.ndarray, design_input_count: int
) -> np.ndarray:
    """Fit a Gaussian process to each output or, with a sweep, to each principal component."""
    from sklearn.decomposition import PCA

    if design_input_count == x.shape[1]:
        return np.column_stack([predict_with_best_process(x, output, test_x) for output in y.T])
    sweep_length = len(np.unique(x[:, -1]))
    designs, test_designs = x[::sweep_length, :-1], test_x[::sweep_length, :-1]
    pca = PCA(min(MAX_PRINCIPAL_COMPONENTS, len(designs) - 1), svd_solver="full")
    scores = pca.fit_transform(y.reshape(len(designs), -1))
    test_scores = [predict_with_best_process(designs, score, test_designs) for score in scores.T]
    return pca.inverse_transform(np.column_stack(test_scores)).reshape(len(test_x), -1)


def predict_with_best_process(x: np.ndarray, y: np.ndarray, test_x: np.ndarray) -> np.ndarray:
    """Select by likelihood a Matern 5/2 or a Gaussian kernel, on linear or logarithmic inputs."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel
    from sklearn.preprocessing import minmax_scale

    warnings.simplefilter("ignore", ConvergenceWarning)
    linear, candidates = np.vstack([x, test_x]), []
    logarithmic = np.log(linear, out=linear.copy(), where=(linear > 0).all(axis=0))
    lengths = np.ones(x.shape[1]), (1e-2, 1e3)
    for features in (minmax_scale(each, (-1, 1)) for each in (linear, logarithmic)):
        for correlation in (Matern(*lengths, nu=2.5), RBF(*lengths)):
            kernel = ConstantKernel() * correlation + WhiteKernel(1e-4, (1e-10, 1))
            process = GaussianProcessRegressor(kernel, normalize_y=True).fit(features[: len(x)], y)
            prediction = process.predict(features[len(x) :])
            candidates.append((process.log_marginal_likelihood_value_, prediction))
    return max(candidates, key=lambda candidate: candidate[0])[1]


def predict_with_mlp(
    optimizer_name: str,
    hidden: list[int],
    activation: str,
    x: np.ndarray,
    y: np.ndarray,
    test_x: np.ndarray,
    seconds: float,
) -> np.ndarray:
    """Train a float32 MLP on (`x`, `y`) for `seconds` of processor time, and predict `test_x`."""
    widths = [x.shape[1], *hidden, y.shape[1]]
    train_steps, predict = build_jax_peer(
        optimizer_name, x.astype("f"), y.astype("f"), widths, activation
    )
    start_time = time.process_time()
    while (elapsed_fraction := (time.process_time() - start_time) / seconds) < 1:
        train_steps(elapsed_fraction)
    return np.asarray(predict(test_x.astype("f")))


MLP_PEERS = {
    "wide": partial(predict_with_mlp, "adam", [128] * 3, "gelu"),
    "narrow": partial(predict_with_mlp, "lbfgs", [16] * 4, "tanh"),
}

if __name__ == "__main__":
    peer, path, seconds = sys.argv[1:]
    data = np.load(path)
    arrays = data["x"], data["y"], data["test_x"]
    if peer == "kriging":
        predicted = predict_with_kriging(*arrays, int(data["design_input_count"]))
    else:
        predicted = MLP_PEERS[peer](*arrays, float(seconds))
    print(json.dumps(predicted.tolist()))
