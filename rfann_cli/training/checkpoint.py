"""Checkpoints of a fit, addressed by a hash of its initial weights and its settings.

Training is deterministic, so after an interruption even a search over many models requests the same
fits again. Finished fits return at once, and the others resume from their best weights.
"""

import hashlib
import json
import time
from pathlib import Path
from typing import Any

import numpy as np

from rfann_cli.data.table import Array
from rfann_cli.utils.files import write_text

SAVE_INTERVAL_SECONDS = 10


class Checkpoint:
    """A JSON file in `directory`; with None, nothing is stored.

    `initial_weights` and the `repr` of `key` identify the fit.
    """

    def __init__(self, directory: Path | None, initial_weights: Array, *key: object) -> None:
        digest = hashlib.sha256(initial_weights.tobytes() + repr(key).encode()).hexdigest()[:24]
        self.path = directory / f"{digest}.json" if directory else None
        self.last_save_time = time.monotonic()

    def load(self) -> dict[str, Any] | None:
        """Return the saved state, or None if there is none."""
        if not (self.path and self.path.exists()):
            return None
        state: dict[str, Any] = json.loads(self.path.read_text())
        return state | {"weights": np.array(state["weights"])}

    def save(self, state: dict[str, Any]) -> None:
        if self.path:
            write_text(self.path, json.dumps(state, default=np.ndarray.tolist))
        self.last_save_time = time.monotonic()

    def save_if_due(self, state: dict[str, Any]) -> None:
        if time.monotonic() - self.last_save_time > SAVE_INTERVAL_SECONDS:
            self.save(state)
