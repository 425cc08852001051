"""The base of every config section: a frozen settings class is its own schema.

Document a key with a docstring under its field; the config reference is generated from those.
"""

import os
from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    GetCoreSchemaHandler,
    GetPydanticSchema,
    ValidationInfo,
    model_validator,
)

from rfann_cli.utils.errors import format_suggestion
from rfann_cli.utils.units import parse_quantity


class KeyedError(ValueError):
    """An error in one `key` of the section being validated, whose line is then reported."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(problem)
        self.key = key


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, value: Any) -> Any:
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        for key in value if isinstance(value, dict) else ():
            if key not in keys:
                raise KeyedError(str(key), f"unknown key; {format_suggestion(str(key), keys)}")
        return value

    @model_validator(mode="before")
    @classmethod
    def _default_empty_collections(cls, value: Any) -> Any:
        """YAML gives None for a list or mapping whose entries are all commented out."""
        if not isinstance(value, dict):
            return value
        keys = [
            field.alias or name
            for name, field in cls.model_fields.items()
            if field.default == () or field.default_factory is dict
        ]
        return {key: each for key, each in value.items() if each is not None or key not in keys}


def with_unit(*units: str) -> BeforeValidator:
    """Accept text such as '2.4 GHz' for a float. If there are `units`, it must have one of them."""

    def convert_to_si(value: Any) -> Any:
        if isinstance(value, bool):
            raise ValueError(f"expected a number, not {str(value).lower()}")
        if not isinstance(value, str):
            return value
        number, unit = parse_quantity(value, units[0] if units else "")
        if units and unit and unit not in units:
            raise ValueError(f"'{value}' is in {unit}; expected {units[0] or 'a plain number'}")
        return number

    return BeforeValidator(convert_to_si)


def discriminate_by(key: str, default: str) -> GetPydanticSchema:
    """Annotate a union of settings classes, of which the value of `key` picks one.

    A bare name is short for `{key: name}`.
    """

    def build_schema(union: Any, handler: GetCoreSchemaHandler) -> Any:
        names = [choice.model_fields[key].default for choice in get_args(union)]

        def normalize_discriminator(value: Any) -> Any:
            value = {key: value} if isinstance(value, str) else value
            if not isinstance(value, dict):
                return value
            if (name := str(value.get(key) or default).lower()) not in names:
                raise KeyedError(key, f"unknown {key} '{name}'; {format_suggestion(name, names)}")
            return {**value, key: name}

        validator = BeforeValidator(normalize_discriminator)
        return handler.generate_schema(Annotated[union, Discriminator(key), validator])

    return GetPydanticSchema(build_schema)


def _resolve_config_path(path: Path, info: ValidationInfo) -> Path:
    """Resolve `path` relative to the directory of the config file."""
    config_directory = (info.context or {}).get("config_directory", ".")
    # Unlike `Path.expanduser`, this takes `~x.csv` as a file name if there is no such user.
    return Path(config_directory, os.path.expanduser(path))  # noqa: PTH111


def _wrap_in_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Number = Annotated[float, with_unit()]
Seconds = Annotated[float, with_unit("s"), Field(gt=0)]
Fraction = Annotated[float, with_unit(""), Field(ge=0)]
ConfigPath = Annotated[Path, AfterValidator(_resolve_config_path)]
OneOrMore = BeforeValidator(_wrap_in_list)
Names = Annotated[tuple[str, ...], OneOrMore]
