"""`sizing: adaptive`: add neurons to an underfitting network, and prune an overfitting one."""

import math
from dataclasses import replace

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.graph import Graph
from rfann_cli.model_selection.cost import estimate_gradient_cost
from rfann_cli.model_selection.ensemble_trainer import EnsembleTrainer
from rfann_cli.model_selection.members import Member, compute_mean_error, compute_median_loss_ratio
from rfann_cli.model_selection.successive_halving import Selection

INITIAL_HIDDEN = (4, 4, 4)
EXPECTED_WEIGHT_COUNT = 1000  # of the final size, for planning the budget
BUDGET_FRACTION = 0.4
ROW_COUNT, GRADIENTS_PER_SIZE = 3000, 600
GROWTH, SHRINKAGE = 1.5, 0.75
OVERFITTING_LOSS_RATIO = 4.0
IMPROVEMENT_RATIO = 0.97


def adapt_size(trainer: EnsembleTrainer, members: list[Member], max_weights: float) -> Selection:
    """Resize `members`, one for each fold, while their validation error improves.

    If the change that their loss ratio indicates does not help, the opposite one is tried.
    """
    row_count = min(ROW_COUNT, len(trainer.problem.table))
    members = trainer.train_members(members, GRADIENTS_PER_SIZE, row_count, "sizing the network")
    errors = {members[0].architecture: compute_mean_error(members)}
    while True:
        min_error, current = min(errors.values()), members[0].architecture
        is_overfitting = compute_median_loss_ratio(members) > OVERFITTING_LOSS_RATIO
        for factor in (SHRINKAGE, GROWTH) if is_overfitting else (GROWTH, SHRINKAGE):
            hidden = tuple(math.ceil(width * factor - 0.25) for width in current.hidden)
            architecture = replace(current, hidden=hidden)
            weight_count = trainer.count_parameters(architecture)
            cost = (
                len(members) * GRADIENTS_PER_SIZE * estimate_gradient_cost(weight_count, row_count)
            )
            exceeds_budget = trainer.spent_cost + cost > BUDGET_FRACTION * trainer.cost_budget
            if architecture in errors or weight_count > max_weights or exceeds_budget:
                continue
            resized = [
                _transfer_weights(member, trainer.create_member(architecture, member.fold_index))
                for member in members
            ]
            message = f"trying {list(hidden)} neurons"
            resized = trainer.train_members(resized, GRADIENTS_PER_SIZE, row_count, message)
            errors[architecture] = compute_mean_error(resized)
            # A larger network must be better; a smaller one need only be about as good.
            required_ratio = IMPROVEMENT_RATIO if factor > 1 else 1 / IMPROVEMENT_RATIO
            if errors[architecture] < min_error * required_ratio:
                members = resized
                break
        else:
            return Selection(members, errors)


def _transfer_weights(trained: Member, untrained: Member) -> Member:
    """Return `trained` at the size of `untrained`.

    New neurons get zero outgoing weights. Those with the least outgoing weight norm are pruned.
    """
    sources, targets = _copy_matrices(trained.network), _copy_matrices(untrained.network)
    first_layer = -len(untrained.architecture.hidden) - 1  # earlier matrices are input features'
    features, sources, targets = sources[:first_layer], sources[first_layer:], targets[first_layer:]
    columns = np.arange(sources[0].shape[1] - 1)
    for index, (source, target) in enumerate(zip(sources, targets, strict=True)):
        rows = np.arange(len(source))
        if index + 1 < len(sources):
            norms = np.linalg.norm(sources[index + 1][:, :-1], axis=0)
            rows = np.sort(np.argsort(-norms)[: len(target)])
        target[: len(rows)] = 0
        target[: len(rows), : len(columns)] = source[np.ix_(rows, columns)]
        target[: len(rows), -1] = source[rows, -1]
        columns = rows
    weights = np.concatenate([matrix.ravel() for matrix in features + targets])
    network = untrained.network.with_weights(weights)
    return replace(trained, architecture=untrained.architecture, network=network)


def _copy_matrices(network: Graph) -> list[Array]:
    data = network.get_node_data(network.weights.copy())
    return [data[index] for index in network.weight_slices]
