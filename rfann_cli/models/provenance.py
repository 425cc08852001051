"""The members of `model.h5` that describe where the model came from, and not what it computes."""

import json
from typing import Any

from pydantic import BaseModel, field_validator

from rfann_cli.models.training_info import STORED_MODEL_CONFIG


class Provenance(BaseModel):
    """A loaded model carries these, so that `Model.save` writes a file that has them too."""

    model_config = STORED_MODEL_CONFIG

    config: str | None = None
    """As JSON."""
    seed: int | None = None
    input_hashes: list[tuple[str, str]] | None = None
    test_results: str | None = None
    """As JSON. In a run directory they are in `test.h5` instead."""

    @field_validator("test_results")
    @classmethod
    def _require_json_object(cls, text: str | None) -> str | None:
        if text is not None and not isinstance(json.loads(text), dict):
            raise ValueError("expected a JSON object")
        return text

    def get_test_results(self) -> dict[str, Any] | None:
        return json.loads(self.test_results) if self.test_results else None
