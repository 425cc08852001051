"""Checks that the input artifacts of a stage were made with the settings that it will record."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from rfann_cli.io import artifacts
from rfann_cli.pipeline.config import Config
from rfann_cli.sources.function.callables import PythonCallable
from rfann_cli.utils.errors import SettingError

_SPLIT_KEYS = ("inputs", "outputs", "pairs", "device", "split", "seed")
_MODEL_KEYS = ("inputs", "outputs", "device", "scale", "model", "loss", "train")
_IGNORED_KEYS = {
    # An input artifact replaces the config's files.
    *(f"data.{key}" for key in ("files", "test_files", "manifest", "tables", "test_tables")),
    # These do not change a simulation's result.
    *(f"generate.{key}" for key in ("parallel", "timeout", "retries", "max_failures")),
    *(f"generate.{key}" for key in ("config_dir", "ignore_changes", "skip_checks")),
}


def require_matching_settings(config: Config, stage_name: str, paths: Sequence[Path]) -> None:
    """Raise SettingError if `config` contradicts a setting that an artifact in `paths` depends on.

    This is for files named with `-i` or `-o`; fingerprints keep a run's own artifacts current.
    """
    for path in paths:
        tree = artifacts.read_metadata(path)
        recorded = json.loads(tree.get("config", "{}"))
        has_fixed_scaling = bool(tree.get("scaling")) and stage_name != "scale"
        for section in _list_sections(config, recorded, tree["kind"], has_fixed_scaling):
            differences = _find_differences(section, getattr(config, section), recorded[section])
            for key, recorded_value in differences:
                raise SettingError(
                    key,
                    f"{path} was made with {key} = {json.dumps(recorded_value)}; "
                    "restore that value, or rebuild the file with --force",
                )


def dump_as_recorded(section: BaseModel, recorded_config: str) -> Any:
    """Return the dump of `section` by the release that wrote the JSON text `recorded_config`.

    It omits the keys that were added since, as long as they have their default values.
    """
    recorded_sections: list[dict[str, Any]] = []
    with suppress(TypeError, ValueError):
        json.loads(recorded_config, object_hook=recorded_sections.append)

    def omit_added_keys(dump: Any, non_default: Any) -> Any:
        if not isinstance(dump, dict):
            return dump
        candidates = (each for each in recorded_sections if {*non_default} <= {*each} <= {*dump})
        recorded = max(candidates, key=len, default=dump)
        return {
            key: False
            if _is_unset_flag(value, recorded[key])
            else omit_added_keys(value, non_default.get(key, {}))
            for key, value in dump.items()
            if key in recorded
        }

    return omit_added_keys(section.model_dump(), section.model_dump(exclude_defaults=True))


def _is_unset_flag(value: Any, recorded: Any) -> bool:
    """Release 0.3.0 recorded an unset `integer` as false."""
    return value is None and recorded is False


def _list_sections(
    config: Config, recorded: dict[str, Any], kind: str, has_fixed_scaling: bool
) -> list[str]:
    """Return the sections of the `recorded` config that determine an artifact of this `kind`."""
    sections = [key for key in ("data", "generate") if recorded.get(key) and getattr(config, key)]
    sampling_keys = ["inputs", "sample", "seed"]
    match kind:
        case "samples":
            sections = sampling_keys
        case "data":
            sections += sampling_keys if "generate" in sections else []
        case "split" | "scaled":
            sections += ["sample"] if "generate" in sections else []
            sections += _SPLIT_KEYS
            sections += ["scale"] if has_fixed_scaling else []
        case "model":
            # A model may be tested on other data, by a config that does not describe its training.
            sections = [key for key in _MODEL_KEYS if key in config.model_fields_set]
        case _:
            sections = []
    return [key for key in sections if key in recorded]


def _find_differences(key: str, value: Any, recorded: Any) -> Iterator[tuple[str, Any]]:
    """Yield the dotted key and the recorded value of each setting in which `value` differs."""
    if key in _IGNORED_KEYS:
        return
    match value, recorded:
        case BaseModel(), dict():
            # An earlier release did not record the keys that were added since.
            for name in (name for name in type(value).model_fields if name in recorded):
                yield from _find_differences(f"{key}.{name}", getattr(value, name), recorded[name])
        case dict(), dict() if value.keys() == recorded.keys():
            for name in value:
                yield from _find_differences(f"{key}.{name}", value[name], recorded[name])
        case list() | tuple(), list() if len(value) == len(recorded):
            if any(
                any(_find_differences(key, *pair)) for pair in zip(value, recorded, strict=True)
            ):
                yield key, recorded
        case Path(), str():
            # The recorded path is relative to a config whose directory is not known.
            if value.name != Path(recorded).name:
                yield key, recorded
        case PythonCallable(), _:
            if str(value) != recorded:
                yield key, recorded
        case _ if value != recorded and not _is_unset_flag(value, recorded):
            yield key, recorded
