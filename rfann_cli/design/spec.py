"""The schema of a spec file: goals, design variables and tolerances."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from rfann_cli.design.goals import parse_goal
from rfann_cli.sampling.inputs import Inputs
from rfann_cli.utils.settings import KeyedError, OneOrMore, Settings
from rfann_cli.utils.units import parse_quantity


def _validate_amount(value: str | float) -> str:
    """Return `value` as text, without a leading plus-minus sign."""
    text = str(value).removeprefix("+-").removeprefix("+/-").removeprefix("\N{PLUS-MINUS SIGN}")
    parse_quantity(text, "K")  # checks only the syntax; the unit is checked against the model
    return text.strip()


Amount = Annotated[str | int | float, AfterValidator(_validate_amount)]
GoalText = Annotated[str, AfterValidator(lambda text: parse_goal(text).text)]


class Tolerance(Settings):
    """One entry of `tolerances:`. An amount, such as `10 um` or `5%`, is short for `uniform`."""

    uniform: Amount | None = None
    """Half-width of a uniform distribution about the nominal value."""
    sigma: Amount | None = None
    """Standard deviation of a normal distribution about the nominal value."""

    @model_validator(mode="before")
    @classmethod
    def _expand_short_form(cls, value: Any) -> Any:
        return value if isinstance(value, dict) else {"uniform": value}

    @model_validator(mode="after")
    def _require_one_distribution(self) -> Self:
        if (self.uniform is None) == (self.sigma is None):
            raise ValueError("give exactly one of `uniform` and `sigma`, as in {sigma: 1%}")
        return self


class Correlation(Settings):
    """One entry of `correlations:`."""

    inputs: tuple[str, ...] = Field(min_length=2)
    """Inputs with tolerances. Each pair of them is correlated."""
    coefficient: float = Field(ge=-1, le=1)
    """The correlation coefficient of their deviations."""


class Shift(Settings):
    """An input's entry in a corner. A percentage, such as `-5%`, is short for `shift`."""

    shift: Amount
    """The deviation from the nominal value, as an amount or a percentage."""


class Spec(Settings):
    """The settings of `rfann optimize` and `rfann yield`."""

    goals: Annotated[tuple[GoalText, ...], OneOrMore] = Field(max_length=100)
    """Limits such as `S11 below -20 dB from 2.4 to 2.5 GHz`, and objectives: `maximise Q`."""
    design: dict[str, str | int | float] = Field(default_factory=dict)
    """Values of inputs: fixed for `optimize`, nominal for `yield`."""
    vary: Inputs = ()
    """Inputs that may change even if `design` lists them, each with an optional range or values."""
    tolerances: dict[str, Tolerance] = Field(default_factory=dict)
    """The manufacturing tolerance of each input."""
    correlations: tuple[Correlation, ...] = ()
    """Correlations between tolerances, as in `[{inputs: [w, gap], coefficient: -0.9}]`."""
    corners: dict[str, dict[str, Shift | str | int | float]] = Field(default_factory=dict)
    """Named process corners for `yield`, each with values or shifts: `{hot: {temp: 85, r: 5%}}`."""
    points: int = Field(default=101, ge=2, le=2001)
    """Number of points at which a goal is evaluated within its band."""
    starts: int = Field(default=16, ge=1, le=1000)
    """Number of starting points of the optimizer."""
    trials: int = Field(default=100_000, ge=1, le=10**9)
    """Number of Monte Carlo trials in a yield estimate."""
    max_simulations: int | None = Field(default=None, ge=1)
    """Largest number of solver runs of `optimize CONFIG`; by default 10 a variable, plus 20."""
    batch: int | None = Field(default=None, ge=1, le=256)
    """Solver runs proposed at once; by default `generate.parallel`, a cluster's workers, or 1."""
    front_points: int = Field(default=7, ge=2, le=200)
    """Number of designs that `--pareto` looks for."""
    seed: int = Field(default=0, ge=0, lt=2**63)
    """Random seed of the starting points and the trials."""

    @field_validator("goals")
    @classmethod
    def _require_goal(cls, goals: tuple[str, ...]) -> tuple[str, ...]:
        if not goals:
            raise ValueError("give at least one goal, as in 'S11 below -20 dB at 2.4 GHz'")
        return goals

    @field_validator("vary")
    @classmethod
    def _require_range_or_values(cls, inputs: Any) -> Any:
        if isinstance(inputs, dict):
            for name, entry in inputs.items():
                if entry.is_fixed or entry.sweep or entry.levels or any(entry.margin):
                    problem = "takes a range or values; a fixed value goes under `design`"
                    raise KeyedError(name, problem)
        return inputs
