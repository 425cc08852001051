"""A proposed design, and its result."""

from enum import StrEnum
from typing import NamedTuple

from rfann_cli.data.table import Array


class Purpose(StrEnum):
    """Why a design is simulated. The values are stored in run directories."""

    INITIAL = "initial"
    STEP = "step"
    """It is the surrogate's optimum in the trust region."""
    EXPLORATION = "exploration"
    """It is promising, and the surrogate is uncertain there."""
    GLOBAL = "global"
    """It is the surrogate's optimistic optimum in the whole space."""
    RESTART = "restart"
    """Like GLOBAL, but the trust region moves there even if it is worse."""
    MODEL = "model"
    """It is the optimum of a trained model. The trust region moves there too."""


class Proposal(NamedTuple):
    design: Array
    """A value for each input."""
    purpose: Purpose
    is_coarse: bool = False
    predictions: Array | None = None
    """Each goal's worst margin and the half-width of its 95% interval, as (2, goals)."""


class Trial(NamedTuple):
    """The arrays are on the problem's grid. They are None if a run failed, or gave no value."""

    proposal: Proposal
    outputs: Array | None = None
    margins: Array | None = None
