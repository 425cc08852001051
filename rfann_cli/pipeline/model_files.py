"""Models as arguments. A `Model` is saved, so that it takes the same path as a model file."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rfann_cli import models
from rfann_cli.io import artifacts
from rfann_cli.models.base import Model
from rfann_cli.utils.errors import RfannError
from rfann_cli.utils.outputs import compute_digest

if TYPE_CHECKING:
    from rfann_cli.evaluation.result import TestResult

ModelSource = Model | Path | str


@contextmanager
def as_file[Other](source: Model | Other) -> Iterator[Path | Other]:
    """Yield the path of a temporary copy if `source` is a model, or else `source` itself."""
    if not isinstance(source, Model):
        yield source
        return
    with tempfile.TemporaryDirectory() as directory:
        source.save(path := Path(directory, "model.h5"))
        yield path


def store_models(section: dict[str, Any], prefix: Path) -> dict[str, Any]:
    """Return `section` with each model in it replaced by the path of a copy, `prefix.KEY.h5`."""
    section = dict(section)
    for key, value in section.items():
        if isinstance(value, dict):
            section[key] = store_models(value, Path(f"{prefix}.{key}"))
        elif isinstance(value, Model):
            section[key] = Path(f"{prefix}.{key}.h5").absolute()
            value.save(section[key])
    return section


def load_tested_model(path: Path) -> Model:
    """Load a model with its test results, if it has any."""
    model = models.load(path)
    if not (result := find_test_result(path)):
        return model
    provenance = model.provenance.model_copy(update={"test_results": json.dumps(result.to_dict())})
    return model.model_copy(update={"provenance": provenance})


def find_test_result(model_path: Path) -> TestResult | None:
    """Return the result in the `test.h5` beside the model, or else that which `save` stored in it.

    A model file holds no data, so it cannot be tested by itself.
    """
    from rfann_cli.evaluation.result import TestResult, read_test_result

    test_path = model_path.with_name("test.h5")
    with suppress(RfannError, OSError):
        tree = artifacts.read_tree(test_path, skip=("columns", "predicted", "results"))
        if compute_digest(model_path) in [digest for _, digest in tree.get("input_hashes", ())]:
            return read_test_result(test_path)
    with suppress(KeyError, TypeError, ValueError):
        return TestResult.from_dict(json.loads(artifacts.read_header(model_path)["test_results"]))
    return None
