"""`rfann info`."""

from pathlib import Path
from typing import Any

from rfann_cli.pipeline.commands.artifact_summary import summarize_artifact
from rfann_cli.pipeline.model_files import ModelSource, as_file


def info(artifact: ModelSource) -> dict[str, Any]:
    """Return the contents and the provenance of any artifact, in JSON types."""
    with as_file(artifact) as path:
        return summarize_artifact(Path(path))
