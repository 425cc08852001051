"""The interface of a source of simulated data."""

from abc import abstractmethod
from pathlib import Path

from pydantic import Field

from rfann_cli.data.table import Table
from rfann_cli.sources.coarse import Coarse
from rfann_cli.utils.progress import log
from rfann_cli.utils.settings import Settings


class Source(Settings):
    """The `generate:` section of a config."""

    # It does not change the fine results, so it is no part of their fingerprint.
    coarse: Coarse | None = Field(None, exclude=True)
    """A cheaper solver, `{command: ..., cost: 5%}`, or an earlier model, `{model: old.h5}`."""

    @abstractmethod
    def simulate(self, samples: Table, run_directory: Path) -> Table:
        """Return the rows of `samples`, with their subsets, and the outputs as further columns.

        A source may store its own files under `run_directory`.
        """

    def simulate_shard(
        self, samples: Table, run_directory: Path, shard_index: int, shard_count: int
    ) -> int:
        """Simulate one of `shard_count` equal parts of `samples`, and return its result count.

        A later `simulate` reads the results from the cache. `shard_index` may count from 0 or from
        1, as the scheduler's array tasks do.
        """
        log.info("This source has no cache and needs no shards; `rfann generate` runs all designs.")
        return 0

    def list_files(self) -> list[Path]:
        """Return the user's files on which the results depend."""
        return []
