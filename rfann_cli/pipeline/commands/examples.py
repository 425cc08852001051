"""The example configs that are shipped with rfann."""

import importlib.metadata
import re
from collections.abc import Iterator
from pathlib import Path

# The other subdirectories of configs/ hold decks, specs and configs that need external data.
_EXAMPLE_DIRECTORIES = (".", "basis-functions", "knowledge-based", "sampling", "waveforms")


def list_examples() -> dict[str, str]:
    """Return the first line of each example config's description, by name."""
    return {
        name: path.read_text(encoding="utf-8").partition("\n")[0].lstrip("# ")
        for name, path in sorted(_find_configs().items())
    }


def _get_package_directory() -> Path:
    return Path(str(importlib.metadata.distribution("rfann").locate_file("rfann_examples")))


def _find_configs() -> dict[str, Path]:
    """Return the path of each example config, by name."""
    directories = (_get_package_directory() / "configs" / name for name in _EXAMPLE_DIRECTORIES)
    return {path.stem: path for directory in directories for path in directory.glob("*.yaml")}


def iterate_example_files(name: str, config_path: Path) -> Iterator[tuple[Path, bytes]]:
    """Yield the destination and content of the example `name`, and of each file that it uses."""
    source = _find_configs()[name]
    text = source.read_text(encoding="utf-8")
    yield config_path, re.sub(r"(\.\./)+sample_data/", "sample_data/", text).encode()
    data_patterns = re.findall(r"\.\./(sample_data/[\w.*-]+)", text)
    references = [(_get_package_directory(), pattern) for pattern in data_patterns]
    references += [(source.parent, pattern) for pattern in re.findall(r"(\w[\w-]*)/", text)]
    for base, pattern in references:
        for match in base.glob(pattern):
            for file in [match] if match.is_file() else match.rglob("*"):
                if file.is_file() and "__pycache__" not in file.parts:
                    yield config_path.parent / file.relative_to(base), file.read_bytes()
