"""Trained models, for inference only, and their common file format."""

from pathlib import Path

import numpy as np

from rfann_cli.io import artifacts
from rfann_cli.models.base import Model
from rfann_cli.models.device import DeviceModel
from rfann_cli.models.line import LineModel
from rfann_cli.models.state_space import StateSpaceModel
from rfann_cli.models.waveform import DynamicModel, RecurrentModel
from rfann_cli.utils.errors import RfannError

MAX_TOTAL_WIDTH = 20_000_000  # of all nodes together; a trained model is far smaller
_CLASSES: list[type[Model]] = [
    Model,
    DeviceModel,
    StateSpaceModel,
    LineModel,
    RecurrentModel,
    DynamicModel,
]
FORMS = {cls.model_fields["form"].default: cls for cls in _CLASSES}


def load(path: Path | str) -> Model:
    """Load a model from the `model.h5` at `path`."""
    tree = artifacts.read_tree(Path(path), "model")
    try:
        model = FORMS[tree["form"]].model_validate({**tree, "provenance": tree})
        if (width := sum(node.width for node in model.graph.nodes)) > MAX_TOTAL_WIDTH:
            raise RfannError(
                f"{path} has {width:,} values per row, above the limit of {MAX_TOTAL_WIDTH:,}"
            )
        with np.errstate(all="ignore"):  # a trial evaluation checks that the shapes are consistent
            model.graph.evaluate(np.ones((model.graph.input.width, 1)))
            if model.form in ("static", "device"):
                model.predict({column.name: column.high for column in model.inputs})
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise artifacts.DamagedArtifactError(f"{path} is damaged; rerun `rfann train`") from error
    return model


def save(model: Model, path: Path | str) -> None:
    """Write `model` to the HDF5 file at `path`."""
    model.save(path)
