"""Artifacts: plain HDF5 files that hold a table, or any tree of arrays and values."""

from rfann_cli.io.artifacts.files import DamagedArtifactError
from rfann_cli.io.artifacts.tables import (
    BLOCK_ROW_COUNT,
    read_blocks,
    read_table,
    table_to_tree,
    write_blocks,
    write_table,
)
from rfann_cli.io.artifacts.trees import (
    Tree,
    compute_content_digest,
    read_header,
    read_metadata,
    read_tree,
    write_tree,
)
from rfann_cli.utils.outputs import compute_digest as compute_file_digest

__all__ = [
    "BLOCK_ROW_COUNT",
    "DamagedArtifactError",
    "Tree",
    "compute_content_digest",
    "compute_file_digest",
    "read_blocks",
    "read_header",
    "read_metadata",
    "read_table",
    "read_tree",
    "table_to_tree",
    "write_blocks",
    "write_table",
    "write_tree",
]
