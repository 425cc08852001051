"""The digests that name caches and results. Changing them would orphan every existing cache."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from rfann_cli.sources.designs import Design


def compute_design_key(design: Design, uses_sweep: bool) -> str:
    """Return the cache key: a digest of the parameters and, if `uses_sweep`, of the sweep."""
    names = sorted(design.rows.columns if uses_sweep else design.parameters)
    row_slice = slice(None if uses_sweep else 1)
    rows = design.rows.take(row_slice)
    # An option's code changes when another is added. Adding zero turns -0.0 into 0.0.
    columns = (
        rows.get_text(name)[0]
        if name in rows.options
        else (rows[name] + 0.0).astype("<f8").tobytes()
        for name in names
    )
    return compute_digest([*names, *columns])


def compute_digest(parts: Iterable[str | bytes | Path]) -> str:
    """Return 16 hexadecimal digits of a SHA-256 of `parts`. A path stands for its content."""
    combined_hash = hashlib.sha256()
    for part in parts:
        if isinstance(part, Path):
            with part.open("rb") as file:
                part_hash = hashlib.file_digest(file, "sha256")
        else:
            part_hash = hashlib.sha256(part.encode() if isinstance(part, str) else part)
        combined_hash.update(part_hash.digest())
    return combined_hash.hexdigest()[:16]
