"""The designs that `rfann optimize` has proposed for a run, from which it resumes.

A design is recorded before it is simulated. Its result is in the simulation cache, or in the data.
"""

from dataclasses import dataclass
from pathlib import Path

from rfann_cli.design.spec import Spec
from rfann_cli.pipeline import added_designs
from rfann_cli.sources.cache.keys import compute_digest

JOURNAL_FILE = "search.json"


@dataclass(eq=False)
class Entry:
    """One proposed design. The field names are the keys in `JOURNAL_FILE`."""

    design: dict[str, float | str]
    purpose: str
    is_coarse: bool
    predictions: list[list[float]] | None
    spec: str
    """The digest of the goals and the design space for which it was proposed."""
    stage: int
    """The index of its subproblem on a Pareto front; otherwise 0."""
    setup: str
    """Identifies the solver; with `data`, the results that were known."""
    has_failed: bool = False


def compute_spec_digest(spec: Spec, is_pareto: bool) -> str:
    settings = spec.model_dump_json(include={"goals", "design", "vary", "seed"})
    return compute_digest([settings, str(is_pareto)])


def read_journal(run_directory: Path) -> list[Entry]:
    return added_designs.read_records(run_directory / JOURNAL_FILE, Entry)


def write_journal(run_directory: Path, entries: list[Entry]) -> None:
    added_designs.write_records(run_directory / JOURNAL_FILE, entries)
