"""What a model records of its training. Aliases are the members of `record` in the HDF5 file."""

from enum import StrEnum, auto
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, field_validator


class StopReason(StrEnum):
    CONVERGED = auto()
    TARGET_ERROR = auto()
    EARLY_STOPPING = auto()
    MAX_EPOCHS = auto()
    COMPUTE_BUDGET = auto()
    MAX_SECONDS = auto()
    DIVERGED = auto()

    @property
    def message(self) -> str:
        """The clause that follows "stopped", as in "stopped at convergence"."""
        return _MESSAGES[self]


_MESSAGES = {
    StopReason.CONVERGED: "at convergence",
    StopReason.TARGET_ERROR: "at the target error (train.target_error)",
    StopReason.EARLY_STOPPING: "when the validation error no longer decreased",
    StopReason.MAX_EPOCHS: "at the epoch limit (train.max_epochs)",
    StopReason.COMPUTE_BUDGET: "at the compute budget",
    StopReason.MAX_SECONDS: "at the time limit (train.max_seconds)",
    StopReason.DIVERGED: "when the loss diverged",
}
# Release 0.3.0 stored these sentences instead of codes.
_STORED_SENTENCES = {
    "it converged": StopReason.CONVERGED,
    "it reached the target error": StopReason.TARGET_ERROR,
    "the validation error no longer fell": StopReason.EARLY_STOPPING,
    "it reached the limit on epochs": StopReason.MAX_EPOCHS,
    "it had spent its effort": StopReason.COMPUTE_BUDGET,
    "it reached the time limit": StopReason.MAX_SECONDS,
    "it diverged": StopReason.DIVERGED,
}


STORED_MODEL_CONFIG = ConfigDict(
    frozen=True,
    arbitrary_types_allowed=True,
    validate_by_name=True,
    serialize_by_alias=True,
    defer_build=True,
)


class _Record(BaseModel):
    model_config = STORED_MODEL_CONFIG

    def update(self, **fields: Any) -> Self:
        """Return a copy with `fields` replaced."""
        return self.model_copy(update=fields)


class EnsembleInfo(_Record):
    """The members of an ensemble, which `train.start_from` continues to train."""

    hidden: list[int]
    head: Literal["linear", "quotient", "polar", "magnitude"]
    regularization: Literal["bayesian", "none"] | float = Field("bayesian", alias="penalty")
    networks: dict[str, dict[str, Any]]
    """Each member as `Graph.to_tree` gives it, by index."""


class TrainingInfo(_Record):
    stop_reason: StopReason = Field(StopReason.CONVERGED, alias="stop")
    epochs: int | None = None
    seconds: float = 0.0
    history: np.ndarray = Field(default_factory=lambda: np.empty((0, 4)))
    """(evaluations, 4): epoch, seconds, RMS training error and RMS validation error."""
    estimator_settings: str | None = Field(None, alias="structure")
    """The `model:` section, as JSON."""
    group_columns: list[str] = Field([], alias="design_by")
    """The columns whose values identify a design."""
    design_digests: np.ndarray | None = None
    """A hash of each design that the model was fitted or validated on."""
    is_fitted_on_validation: bool = Field(False, alias="learnt_validation")
    """Whether the final fit included the validation designs."""
    held_out_error: float | None = None
    """The RMS error on held-out designs before the final fit, as a fraction of the range."""
    parameter_count: int | None = Field(None, alias="weights")
    """The number of fitted values, where the graph's trainable weights are not all of them."""
    selection_summary: str | None = Field(None, alias="choice")
    """What `kind: auto` selected, as config lines."""
    ensemble: EnsembleInfo | None = Field(None, alias="members")

    @field_validator("stop_reason", mode="before")
    @classmethod
    def _migrate_stop_sentence(cls, value: Any) -> Any:
        return _STORED_SENTENCES.get(value, value)
