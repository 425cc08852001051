"""Simulating further designs for a run, on its fine or coarse source. Any of them may fail."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from rfann_cli import models
from rfann_cli.data.table import Table
from rfann_cli.pipeline.config import Config
from rfann_cli.sources import Simulator
from rfann_cli.sources.campaign import CampaignError
from rfann_cli.sources.simulator import FAILURE_LOG
from rfann_cli.utils.errors import SettingError, format_suggestion
from rfann_cli.utils.files import write_text
from rfann_cli.utils.progress import log

_KEY = "generate.coarse.model"


def simulate_samples(config: Config, run_directory: Path, samples: Table, is_coarse: bool) -> Table:
    """Return the results of `samples`, reusing cached ones. A design that fails has no rows."""
    if (source := config.generate) is None:
        raise SettingError("generate", "name a component, function or command")
    if not len(samples):  # the constraints may have changed
        return samples
    if is_coarse and source.coarse:
        if source.coarse.model:
            return _predict_results(source.coarse.model, samples)
        source = source.coarse.source
    if not isinstance(source, Simulator):
        return source.simulate(samples, run_directory)
    # In a small batch, one failure is a large fraction, and all designs may lie on a plateau.
    skip_checks = (*source.skip_checks, "identical")
    simulator = source.model_copy(update={"max_failures": 1.0, "skip_checks": skip_checks})
    with _preserve_existing_lines(run_directory / FAILURE_LOG):
        try:
            return simulator.simulate(samples, run_directory, outputs=config.outputs)
        except CampaignError as error:
            log.warning("%s", error)
            return samples.take(slice(0))


def _predict_results(path: Path, samples: Table) -> Table:
    """Return `samples` with the outputs of the model in `path`, even outside its domain."""
    model = models.load(path)
    if model.has_memory:
        raise SettingError(_KEY, "needs a static model, not a waveform model with memory")
    for column in model.inputs:
        if column.name not in samples:
            suggestion = format_suggestion(column.name, samples.columns)
            raise SettingError(_KEY, f"the model needs the input '{column.name}'; {suggestion}")
        if column.unit and (unit := samples.get_unit(column.name)) not in ("", column.unit):
            raise SettingError(_KEY, f"its {column.name} is in {column.unit}, not in {unit}")
    predicted = model.predict_table(samples)
    outputs = {name: predicted[name] for name in model.output_names}
    return replace(samples.assign(outputs, predicted.units), reference=model.reference)


@contextmanager
def _preserve_existing_lines(path: Path) -> Iterator[None]:
    """Keep the run's earlier failures in `path`, to which a simulation writes only its own."""
    existing_text = path.read_text("utf-8") if path.exists() else ""
    path.unlink(missing_ok=True)
    try:
        yield
    finally:
        if existing_text:
            write_text(path, existing_text + (path.read_text("utf-8") if path.exists() else ""))
