"""`rfann.load`."""

from pathlib import Path

from rfann_cli.models.base import Model
from rfann_cli.pipeline.model_files import load_tested_model


def load(path: Path | str) -> Model:
    """Load the model in the file at `path`, with its test results if it has any."""
    return load_tested_model(Path(path))
