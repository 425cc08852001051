"""Finding the local modules that a Python file imports, without running it.

`modulefinder` is no substitute: it fails on namespace packages, and the order of this list enters
the setup digest.
"""

import ast
from collections.abc import Iterable, Iterator
from pathlib import Path


def include_imported_modules(files: Iterable[Path]) -> list[Path]:
    """Return `files`, then the local modules that the Python ones import, breadth first."""
    paths = list(dict.fromkeys(files))
    import_roots = {path: path.parent for path in paths}
    for path in paths:  # grows during the loop
        for module in _find_imported_modules(path, import_roots[path]):
            if module not in import_roots:
                import_roots[module] = import_roots[path]
                paths.append(module)
    return paths


def _find_imported_modules(path: Path, import_root: Path) -> Iterator[Path]:
    """Yield the files that `path` imports. Absolute imports start at `import_root`."""
    if path.suffix != ".py":
        return
    try:
        tree = ast.parse(path.read_bytes())
    except OSError, SyntaxError, ValueError:
        return  # The simulation reports the error.
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _find_module_files(import_root, alias.name.split("."))
        elif isinstance(node, ast.ImportFrom):
            start = path.parent.joinpath(*[".."] * (node.level - 1)) if node.level else import_root
            package_parts = node.module.split(".") if node.module else []
            for alias in node.names:
                yield from _find_module_files(start, [*package_parts, alias.name])


def _find_module_files(directory: Path, name_parts: Iterable[str]) -> Iterator[Path]:
    """Yield the existing files of a dotted name's packages and module, outermost first."""
    for part in name_parts:
        candidates = (directory / part / "__init__.py", directory / f"{part}.py")
        yield from (file.resolve() for file in candidates if file.is_file())
        directory /= part
