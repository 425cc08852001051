"""Checks on an output path that need no new content, and so run before the work starts."""

from collections.abc import Sequence
from pathlib import Path

from rfann_cli.io import artifacts
from rfann_cli.io.artifacts.files import is_same_kind
from rfann_cli.utils.errors import RfannError, UsageError


def refuse_overwriting(
    output: Path, inputs: Sequence[Path] = (), kind: str = "", option: str = "-o or --dir"
) -> None:
    """Raise if `output`, which `option` names, is one of `inputs` or is no artifact of `kind`.

    `utils.outputs.replace_output` checks for the user's edits when the file is written.
    """
    if not output.is_file():
        return
    if any(path.exists() and output.samefile(path) for path in inputs):
        raise UsageError(f"{output} is an input too; write to another file")
    if kind and output.stat().st_size and (mismatch := _describe_kind_mismatch(output, kind)):
        raise RfannError(f"{mismatch}; move it, or write elsewhere with {option}")


def _describe_kind_mismatch(path: Path, kind: str) -> str | None:
    """Return why an artifact of `kind` must not replace `path`, or None if it may."""
    try:
        existing_kind = artifacts.read_header(path)["kind"]
    except artifacts.DamagedArtifactError:
        return None  # a run backs up its own damaged artifact; `replace_output` refuses any other
    except RfannError as error:
        return str(error)
    if is_same_kind(existing_kind, kind):
        return None
    return f"{path} is a {existing_kind} artifact, and would be replaced by a {kind} artifact"
