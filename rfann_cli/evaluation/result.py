"""`TestResult`: the outcome of `rfann test`. Aliases are the keys of `--json` and of `test.h5`."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from rfann_cli.data.table import Exclusion
from rfann_cli.evaluation.metrics import STATISTICS, Metrics
from rfann_cli.evaluation.verdict import Verdict
from rfann_cli.io import artifacts

MAX_REPORTED_POINTS = 1000


class _Record(BaseModel):
    model_config = ConfigDict(
        frozen=True, validate_by_name=True, serialize_by_alias=True, defer_build=True
    )


class LimitCheck(_Record):
    """One limit of the `test:` section, compared with the measured error."""

    metric: str = Field(alias="measure")
    scope: str
    """The outputs and the band that the limit applies to; "" if it applies to all."""
    limit: float
    error: float
    is_met: bool = Field(alias="met")
    unit: str | None = None
    """The SI unit of `limit` and `error`, if the config gives the limit with a unit."""
    worst_row: int | None = None
    """The index among the test rows; only for a figure, a relative error or a limit with a unit."""
    worst_at: str | None = None
    """The inputs of that row, as text."""


class FigureError(_Record):
    """The errors in one of the figures that the recognised part is judged by."""

    title: str = Field(alias="figure")
    error_unit: str
    """dB, or "" for errors that are fractions of the data's values."""
    average_error: float
    rms_error: float
    worst_error: float
    worst_row: int
    """The index among the test rows."""
    worst_at: str
    """The inputs of that row, as text."""
    median_value: float | None = None
    """Of the figure in the data, in `unit`."""
    unit: str
    tolerance: float | None = None
    """The RMS error that is accepted without limits; None if the figure is only reported."""
    is_accurate: bool | None = Field(None, alias="accurate")


class Passivity(_Record):
    """The largest singular value of S over the test rows, for the model and for the data."""

    max_singular_value: float
    active_fraction: float = Field(alias="share_with_gain")
    """The fraction of the rows on which the model is not passive."""
    data_max_singular_value: float
    is_guaranteed: bool = Field(alias="guaranteed")
    """Whether the model is passive by construction."""


class Reciprocity(_Record):
    """The largest |Sij - Sji| over the test rows, for the model and for the data."""

    max_asymmetry: float
    data_max_asymmetry: float


class Resonances(_Record):
    """The dips in the data's |Sij|, and the relative frequency error of those in the model."""

    count: int
    missed_count: int = Field(alias="missed")
    average_error: float | None = None
    worst_error: float | None = None

    @property
    def is_majority_missed(self) -> bool:
        return 2 * self.missed_count > self.count


class TestResult(_Record):
    """A model's errors, limit checks and verdict. A field that does not apply to it is None."""

    __test__ = False  # for pytest, which collects classes named Test*

    passed: bool
    """Whether every limit is met."""
    verdict: Verdict
    advice: str
    subset_name: str = Field(alias="tested_on")
    """The subset that served as test rows: test, validation or training."""
    row_count: int = Field(alias="rows")
    design_count: int = Field(alias="designs")
    metrics: Metrics
    """Over all outputs together. In the serialized form these are top-level keys."""
    part: str | None = None
    """The kind of part that was recognised, such as "filter"."""
    figure_errors: list[FigureError] | None = Field(None, alias="figures")
    coverage: float | None = None
    """The fraction of the test values that lie in the model's 95% intervals."""
    nmse: float | None = None
    """A waveform model's normalized mean squared error, in dB."""
    is_dc_only: bool | None = Field(None, alias="dc_only")
    """Whether a device model has no charges."""
    device_checks: list[str] | None = None
    """Sentences on a device's signs, passivity and symmetry between the data's points."""
    held_out_error: float | None = None
    """The RMS error on held-out designs during training, if the test rows were trained on."""
    training_metrics: Metrics = Field(alias="training")
    output_metrics: dict[str, Metrics] = Field(alias="outputs")
    """By output; empty for one that has no value in the test rows."""
    s_parameter_metrics: dict[str, Metrics] = Field(alias="s_parameters")
    limit_checks: list[LimitCheck] = Field(alias="limits")
    passivity: Passivity | None = None
    reciprocity: Reciprocity | None = None
    resonances: Resonances | None = None
    derivative_metrics: dict[str, Metrics] | None = Field(None, alias="slopes")
    """By derivative of a device, such as gm, relative to its largest measured magnitude."""
    exclusions: list[dict[str, Any]] | None = None
    """As `serialize_exclusion` returns them. Release 0.3.0 did not record them."""
    findings: list[str]
    """Sentences on the exclusions and on the optional fields."""

    @field_validator("metrics")
    @classmethod
    def _require_relative_errors(cls, metrics: Metrics) -> Metrics:
        for name in (f"{statistic}_error" for statistic in STATISTICS):
            if name not in metrics:
                raise ValueError(f"{name} is missing")
        return metrics

    def to_dict(self) -> dict[str, Any]:
        """Return the mapping that `--json` prints and `test.h5` stores as `results`."""
        mapping: dict[str, Any] = {}
        for key, value in self.model_dump(exclude_none=True).items():
            mapping |= value if key == "metrics" else {key: value}
        return mapping | {"verdict": self.verdict.value}

    @classmethod
    def from_dict(cls, mapping: Mapping[str, Any]) -> Self:
        """The inverse of `to_dict`."""
        metrics = {
            key: value
            for key, value in mapping.items()
            if key.endswith("_error") and key not in cls.model_fields
        }
        return cls.model_validate({**mapping, "metrics": metrics})


def serialize_exclusion(exclusion: Exclusion) -> dict[str, Any]:
    """Return `exclusion` in JSON types, with its first points. The data artifacts hold all."""
    points = {
        name: [
            value if math.isfinite(value) else None
            for value in values[:MAX_REPORTED_POINTS].tolist()
        ]
        for name, values in exclusion.points.items()
    }
    return vars(exclusion) | {"row_count": int(exclusion.row_count), "points": points}


def read_test_result(path: Path) -> TestResult:
    """Return the result stored in the test artifact at `path`."""
    results = artifacts.read_tree(path, "test", skip=("columns", "predicted"))["results"]
    try:
        return TestResult.from_dict(results if isinstance(results, Mapping) else {})
    except ValidationError as error:
        first_error = error.errors()[0]
        member = "/".join(map(str, ["results", *first_error["loc"]]))
        raise artifacts.DamagedArtifactError(
            f"{path} is damaged: {member}: {first_error['msg']}; run `rfann test --force`"
        ) from error
