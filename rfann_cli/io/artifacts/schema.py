"""The required types of an artifact's members, which docs/reference/artifacts.md describes."""

import json
from collections.abc import Collection, Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from rfann_cli.data.table import Array, Subset

_JsonObject = Annotated[dict[str, Any], BeforeValidator(json.loads)]


def _validate_subsets(subsets: Array) -> Array:
    is_integer_vector = subsets.ndim == 1 and subsets.dtype.kind in "iu"
    if not (is_integer_vector and np.isin(subsets, list(Subset)).all()):
        raise ValueError("each row needs the integer 0, 1 or 2")
    return subsets


class _Schema(BaseModel):
    model_config = ConfigDict(strict=True, arbitrary_types_allowed=True, defer_build=True)


class _ColumnScaling(_Schema):
    name: str
    low: float
    high: float
    transform: str


class _TrainingInfo(_Schema):
    design_by: list[str] = []
    design_digests: np.ndarray | None = None
    history: np.ndarray | None = None
    learnt_validation: bool = False
    held_out_error: float = 0
    seconds: float = 0


class _Artifact(_Schema):
    config: _JsonObject = {}
    input_hashes: list[Annotated[list[str], Field(min_length=2, max_length=2)]] = []
    seed: int = 0
    swept: list[str] = []
    reference: float = Field(50, gt=0)
    roles: Annotated[np.ndarray, AfterValidator(_validate_subsets)] | None = None
    record: _TrainingInfo | None = None


class _SplitArtifact(_Artifact):
    inputs: list[str] = []
    outputs: list[str] = []
    design_by: list[str] = []
    device: _JsonObject = {}
    scaling: list[_ColumnScaling] = []
    fixed_scales: list[str] = []


def validate_tree(tree: Mapping[str, Any], column_names: Collection[str]) -> None:
    """Raise ValueError unless the members in `tree` agree with each other and `column_names`."""
    schema = _SplitArtifact if tree["kind"] in ("split", "scaled") else _Artifact
    try:
        artifact = schema.model_validate(tree)
    except ValidationError as error:
        first_error = error.errors()[0]
        member = "/".join(map(str, first_error["loc"]))
        raise ValueError(f"{member}: {first_error['msg']}") from error
    if artifact.record and artifact.record.design_by and artifact.record.design_digests is None:
        raise ValueError("it lacks record/design_digests")
    if isinstance(artifact, _SplitArtifact) and "design_by" in tree:
        model_columns = artifact.inputs + artifact.outputs
        if missing_names := {*model_columns, *artifact.design_by} - set(column_names):
            raise ValueError(f"it lacks the column {min(missing_names)}")
        if artifact.scaling and [column.name for column in artifact.scaling] != model_columns:
            raise ValueError("its scaling does not match its inputs and outputs")
