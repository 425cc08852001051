"""One peer on one problem: `training_peers.py PEER DATA.npz SECONDS` prints its error curve.

This script does not import rfann, so it can run in a separate environment. The times exclude
imports, compilation and the evaluation of test errors.
"""

import itertools
import json
import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np

BATCH_SIZE, LEARNING_RATE = 256, 0.01
# (train_steps, predict): train_steps(elapsed_fraction) runs a few optimizer steps, and predict(x)
# maps inputs of shape (rows, inputs) to (rows, outputs).
Peer = tuple[Callable[[float], None], Callable[[np.ndarray], np.ndarray]]


def build_jax_peer(
    optimizer_name: str, x: np.ndarray, y: np.ndarray, widths: list[int], activation: str = "tanh"
) -> Peer:
    """Return a compiled MLP with layer `widths`, trained by "adam" or "lbfgs" on (`x`, `y`)."""
    import jax
    import jax.numpy as jnp
    import optax

    jax.config.update("jax_enable_x64", x.dtype == np.float64)
    rng, initializer = np.random.default_rng(0), jax.nn.initializers.glorot_uniform()
    layers = [
        (initializer(jax.random.key(index), shape, x.dtype), jnp.zeros(shape[1], x.dtype))
        for index, shape in enumerate(itertools.pairwise(widths))
    ]
    x, y = jnp.asarray(x), jnp.asarray(y)

    def apply_network(layers, x):
        for matrix, bias in layers[:-1]:
            x = getattr(jax.nn, activation)(x @ matrix + bias)
        return x @ layers[-1][0] + layers[-1][1]

    def compute_loss(layers, x, y):
        return jnp.mean((apply_network(layers, x) - y) ** 2)

    def take_adam_step(state, batch, learning_rate, x, y):
        layers, optimizer_state = state
        gradient = jax.grad(compute_loss)(layers, x[batch], y[batch])
        updates, optimizer_state = optimizer.update(gradient, optimizer_state)
        layers = jax.tree.map(lambda w, update: w + learning_rate * update, layers, updates)
        return layers, optimizer_state

    def take_lbfgs_step(state, batch, learning_rate, x, y):
        layers, optimizer_state = state
        full_batch_loss = partial(compute_loss, x=x, y=y)
        loss, gradient = optax.value_and_grad_from_state(full_batch_loss)(
            layers, state=optimizer_state
        )
        updates, optimizer_state = optimizer.update(
            gradient, optimizer_state, layers, value=loss, grad=gradient, value_fn=full_batch_loss
        )
        return optax.apply_updates(layers, updates), optimizer_state

    # batches_shape is (steps per call, rows per step); L-BFGS ignores its empty batches.
    optimizer, take_step, batches_shape = {
        "adam": (optax.adam(1.0), take_adam_step, (100, BATCH_SIZE)),
        "lbfgs": (optax.lbfgs(memory_size=30), take_lbfgs_step, (10, 0)),
    }[optimizer_name]

    @jax.jit
    def scan_batches(state, batches, *args):
        return jax.lax.scan(
            lambda state, batch: (take_step(state, batch, *args), None), state, batches
        )[0]

    def train_steps(elapsed_fraction: float) -> None:
        nonlocal state
        batches = rng.integers(len(x), size=batches_shape, dtype=np.int32)
        learning_rate = float(LEARNING_RATE * (1 + np.cos(np.pi * elapsed_fraction)) / 2)
        state = jax.block_until_ready(scan_batches(state, batches, learning_rate, x, y))

    state = layers, optimizer.init(layers)
    for _ in range(2):  # the first call changes the state's types, so the second compiles again
        train_steps(0)
    return train_steps, lambda x: np.asarray(apply_network(state[0], x))


def build_torch_peer(optimizer_name: str, x: np.ndarray, y: np.ndarray, widths: list[int]) -> Peer:
    """Return a tanh MLP with layer `widths`, trained by "lbfgs" or "lm" on (`x`, `y`)."""
    import torch
    import torch_levenberg_marquardt as tlm

    torch.set_num_threads(1)
    torch.manual_seed(0)
    x, y = torch.from_numpy(x), torch.from_numpy(y)
    layers = [(torch.nn.Linear(*shape), torch.nn.Tanh()) for shape in itertools.pairwise(widths)]
    network = torch.nn.Sequential(*list(itertools.chain(*layers))[:-1]).to(x.dtype)
    lbfgs = torch.optim.LBFGS(
        network.parameters(),
        history_size=50,
        line_search_fn="strong_wolfe",
        tolerance_grad=0,
        tolerance_change=0,
    )
    levenberg_marquardt = tlm.training.LevenbergMarquardtModule(
        model=network, loss_fn=tlm.loss.MSELoss(), learning_rate=1.0, attempts_per_step=10
    )

    def compute_loss_and_gradient() -> torch.Tensor:
        lbfgs.zero_grad()
        loss = torch.nn.functional.mse_loss(network(x), y)
        loss.backward()
        return loss

    def train_steps(elapsed_fraction: float) -> None:
        if optimizer_name == "lbfgs":
            lbfgs.step(compute_loss_and_gradient)
        else:
            # The library forms the full Jacobian, so it gets mini-batches, as in its README.
            batch = torch.randperm(len(x))[:1000]
            levenberg_marquardt.training_step(x[batch], y[batch])

    return train_steps, lambda x: network(torch.from_numpy(x)).detach().numpy()


def main(peer: str, path: str, max_seconds: float) -> None:
    data = np.load(path)
    x, y, test_x, test_y = (data[name].T.copy() for name in ("x", "y", "test_x", "test_y"))
    library, optimizer_name = peer.split("-")
    widths = [x.shape[1], *data["hidden"].tolist(), y.shape[1]]
    build_peer = {"jax": build_jax_peer, "torch": build_torch_peer}[library]
    train_steps, predict = build_peer(optimizer_name, x, y, widths)
    elapsed, curve = 0.0, [(0.0, np.inf)]
    while elapsed < max_seconds:
        start_time = time.process_time()
        train_steps(elapsed / max_seconds)
        elapsed += time.process_time() - start_time
        if elapsed > min(1.1 * curve[-1][0], max_seconds):
            curve.append((elapsed, float(np.sqrt(np.mean((predict(test_x) - test_y) ** 2)) / 2)))
    print(json.dumps(curve[1:]))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], float(sys.argv[3]))
