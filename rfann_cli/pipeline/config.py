"""The config: one section for each stage, each defined beside the code that it drives."""

from typing import Annotated, Any, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from rfann_cli.cluster import Cluster
from rfann_cli.data.splitting import Split
from rfann_cli.estimators.knowledge.estimators import AnyKnowledgeBased
from rfann_cli.estimators.kriging.estimator import Kriging
from rfann_cli.estimators.line.estimator import Line
from rfann_cli.estimators.mlp import Mlp
from rfann_cli.estimators.rbf import Rbf, Wavelet
from rfann_cli.estimators.state_space.estimator import StateSpace
from rfann_cli.estimators.waveform.dynamic import Dynamic
from rfann_cli.estimators.waveform.envelope import Envelope
from rfann_cli.estimators.waveform.recurrent import Recurrent
from rfann_cli.evaluation.limits import Limits
from rfann_cli.formula import Formula
from rfann_cli.io.data_files import DataFiles
from rfann_cli.model_selection.auto import Automatic
from rfann_cli.models.constraints import Constraint
from rfann_cli.models.device_settings import Device
from rfann_cli.models.scaling import Scale
from rfann_cli.rf.figures.definitions import Definitions, Formulas, Pairs
from rfann_cli.sampling import AnySamplingMethod, Input, Sobol
from rfann_cli.sampling.adaptive import Adaptation
from rfann_cli.sampling.inputs import Inputs, parse_constraints
from rfann_cli.sources import AnySource
from rfann_cli.training.loss import Loss
from rfann_cli.training.settings import TrainingSettings
from rfann_cli.utils.settings import ConfigPath, KeyedError, Names, Settings, discriminate_by

AnyEstimator = (
    Automatic
    | Mlp
    | Kriging
    | StateSpace
    | Line
    | Rbf
    | Wavelet
    | AnyKnowledgeBased
    | Recurrent
    | Dynamic
    | Envelope
)


class Predict(Settings):
    input: ConfigPath | None = None
    """A CSV or HDF5 file with a column for each input."""
    output: ConfigPath | None = None
    """The file to write; by default `predictions.h5` in the run directory."""


class Config(Settings):
    inputs: Inputs
    """Each input with its range or values, or a list of columns in `data`."""
    outputs: Names = Field(min_length=1)
    """Columns, complex pairs (`S21`), matrices (`S`), forms (`S21_db`) or figures (`Q`)."""
    pairs: Pairs = ()
    """The two ports of each differential pair or winding, as in `[[1, 2], [3, 4]]`; 0 is ground."""
    derive: Formulas = Field(default_factory=dict)
    """Formulas by name, as in `{area: pi * d**2 / 4}`. A name serves wherever an output's does."""
    constraints: Names = ()
    """Conditions between inputs, such as `2 * turns * w < d`. They limit sampling, the model's
    domain, `optimize` and exports."""
    device: Device | None = None
    """Makes the model a transistor or diode, with terminals."""
    data: DataFiles | None = None
    """The files that hold the training data."""
    sample: AnySamplingMethod = Field(default_factory=Sobol)
    """Which designs to simulate."""
    generate: AnySource | None = None
    """The component, function or command that simulates the designs."""
    adapt: Adaptation | None = None
    """Adaptive sampling: adds designs where the error is largest, until it meets a target."""
    split: Split = Field(default_factory=Split)
    """Which designs are held out for validation and testing."""
    scale: dict[str, Scale] = Field(default_factory=dict)
    """The scaling of any column, by name; that of other columns is selected from the data."""
    model: Annotated[AnyEstimator, discriminate_by("kind", "auto")] = Field(
        default_factory=Automatic
    )
    """The kind of model and its settings: by default `auto`, but `hidden` alone means `mlp`."""
    loss: Loss = Field(default_factory=Loss)
    """The loss function that training minimizes."""
    train: TrainingSettings = Field(default_factory=TrainingSettings)
    """The optimizers and their stopping criteria."""
    test: Limits = Field(default_factory=Limits)
    """The largest errors that `rfann test` accepts."""
    predict: Predict = Field(default_factory=Predict)
    """The files of `rfann predict CONFIG`."""
    cluster: Cluster | None = None
    """Where simulations and the model search run; by default on this machine."""
    seed: int = Field(default=0, ge=0, lt=2**63)
    """Seeds the sampling, the split and the training."""

    @field_validator(
        "sample", "split", "scale", "model", "loss", "train", "test", "predict", mode="before"
    )
    @classmethod
    def _default_empty_section(cls, section: Any) -> Any:
        return {} if section is None else section

    @field_validator("data")
    @classmethod
    def _declare_text_columns(cls, data: DataFiles | None, info: ValidationInfo) -> Any:
        """An input with text `values` is read as text, even if an option looks like a number."""
        inputs = info.data.get("inputs")
        if not (data and isinstance(inputs, dict)):
            return data
        names = [name for name, entry in inputs.items() if entry.options]
        return data.model_copy(update={"text": tuple(dict.fromkeys([*data.text, *names]))})

    @field_validator("model", mode="before")
    @classmethod
    def _infer_mlp_kind(cls, section: Any, info: ValidationInfo) -> Any:
        """`hidden` without a key of `kind: auto` means `kind: mlp`, whatever `--set` adds."""
        if not isinstance(section, dict) or "kind" in section:
            return section
        added_keys = (info.context or {}).get("added_keys", ())
        written_keys = {key for key in section if ("model", key) not in added_keys}
        auto_keys = {*Automatic.model_fields} - {*Mlp.model_fields}
        if "hidden" not in section or (written_keys or {*section}) & auto_keys:
            return section
        if conflicts := auto_keys & {*section}:
            raise KeyedError(
                min(conflicts),
                "is a key of `kind: auto`, but `hidden` alone in the config means `kind: mlp`; "
                "add --set model.kind=auto, or limit the MLP with train.max_seconds",
            )
        return {"kind": "mlp"} | section

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if not self.input_names:
            raise KeyedError("inputs", "the model needs at least one input that varies")
        if (self.loss != Loss() or self.train.start_from) and not self.model.supports_loss_settings:
            key = "train.start_from" if self.train.start_from else "loss"
            raise KeyedError("model", f"`kind: {self.model.kind}` does not take `{key}`")
        if self.device and self.model.is_waveform_estimator:
            raise KeyedError("device", f"`kind: {self.model.kind}` models waveforms, not a device")
        if self.data and self.generate:
            raise KeyedError("generate", "give `data` or `generate`, not both")
        if not (self.data or self.ranges):
            raise KeyedError("inputs", "give each a range, or name the files under `data`")
        if not self.data and (names := self.declared_inputs.keys() - self.ranges.keys()):
            raise KeyedError(
                "inputs",
                f"give {min(names)} one of range, values and value, as in {{range: [1, 2]}}",
            )
        try:
            if self.data:  # the names are checked once the columns are known
                list(map(Formula.parse_condition, self.constraints))
            else:
                self.build_constraints()
        except ValueError as error:
            raise KeyedError("constraints", str(error)) from None
        return self

    def build_constraints(self) -> tuple[Constraint, ...]:
        """Return the constraints on `ranges`; none if they are on columns that only `data` has."""
        has_all_ranges = len(self.ranges) == len(self.inputs)
        return parse_constraints(self.constraints if has_all_ranges else (), self.ranges)

    @property
    def declared_inputs(self) -> dict[str, Input]:
        """The entry of each input; empty if `inputs` is a list of names."""
        return self.inputs if isinstance(self.inputs, dict) else {}

    @property
    def definitions(self) -> Definitions:
        return Definitions(self.pairs, self.derive)

    @property
    def ranges(self) -> dict[str, Input]:
        """The inputs that have a range, values or a value."""
        return {name: entry for name, entry in self.declared_inputs.items() if entry.has_domain}

    @property
    def continuous_inputs(self) -> list[str]:
        """The inputs with an explicit `integer: false`, which the data cannot overrule."""
        return [
            name
            for name, entry in self.declared_inputs.items()
            if "integer" in entry.model_fields_set and not entry.integer
        ]

    @property
    def input_names(self) -> list[str]:
        """The model's inputs; one with a fixed value only goes to the simulator."""
        fixed_names = {name for name, input_range in self.ranges.items() if input_range.is_fixed}
        return [name for name in dict.fromkeys(self.inputs) if name not in fixed_names]

    @property
    def declared_sweep_inputs(self) -> list[str]:
        """The inputs whose range has a `sweep`."""
        return [name for name, input_range in self.ranges.items() if input_range.sweep]
