"""The `function` source: the user's Python function, from a file or as a callable."""

import base64
import sys
import tempfile
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, InstanceOf, PlainSerializer

from rfann_cli.data.table import Table
from rfann_cli.io.read_options import Unit
from rfann_cli.sources.base import Source
from rfann_cli.sources.cache.imports import include_imported_modules
from rfann_cli.sources.cache.keys import compute_digest
from rfann_cli.sources.campaign.processes import SimulationError, Supervisor
from rfann_cli.sources.campaign.runner import LOG_NAME
from rfann_cli.sources.campaign.validation import require_valid_results
from rfann_cli.sources.designs import Design
from rfann_cli.sources.function.callables import PythonCallable
from rfann_cli.sources.function.runner import FunctionRunner, HostRunner, InProcessRunner
from rfann_cli.sources.simulator import Simulator, require_files
from rfann_cli.utils import concurrency
from rfann_cli.utils.errors import RfannError, SettingError
from rfann_cli.utils.settings import ConfigPath

_MAX_PRINTED_LOG_CHARACTERS = 2000
_Callable = Annotated[InstanceOf[PythonCallable], PlainSerializer(str)]


def _split_entry_point(entry_point: Any) -> Any:
    """Return the file and function name in `file.py:name`, or wrap a callable."""
    if callable(entry_point):
        return PythonCallable(entry_point)
    if isinstance(entry_point, list | tuple | PythonCallable):
        return entry_point
    file, _, name = str(entry_point).rpartition(":")
    if not (file.endswith(".py") and name.isidentifier()):
        raise ValueError(f"expected file.py:name, not '{entry_point}'")
    return file, name


class Function(Simulator):
    """Data from a Python function, which takes the inputs by name and returns a dict."""

    function: Annotated[
        tuple[ConfigPath, str] | _Callable,
        BeforeValidator(_split_entry_point, json_schema_input_type=str),
    ]
    """The function, as `file.py:name`; from Python, also a callable."""
    vectorized: bool = False
    """Call it once with whole columns, rather than once per design. Results are not cached."""
    units: dict[str, Unit] = Field(default_factory=dict)
    """The unit in which each output is returned, such as `{id: mA}`."""

    def list_files(self) -> list[Path]:
        return [*include_imported_modules(self._list_module_paths()), *super().list_files()]

    def list_declared_files(self) -> list[Path]:
        return [*self._list_module_paths(), *super().list_declared_files()]

    def compute_setup_digest(self) -> str:
        name = self.function[1] if isinstance(self.function, tuple) else self.function.digest
        return compute_digest([name, *self.list_files()])

    def create_runner(self, design: Design, cache_directory: Path) -> FunctionRunner:
        function = self.function
        common = cache_directory, ".npz", True, self._get_run_options()
        if isinstance(function, tuple):
            path, name = function[0].resolve(), function[1]
            description = {
                "import_paths": [str(path.parent)],
                "module_path": str(path),
                "name": name,
            }
            return HostRunner(*common, path, name, self.units, description)
        if self.timeout or (self.parallel or 1) > 1 or concurrency.is_on_cluster():
            return HostRunner(*common, None, function.name, self.units, _pickle_callable(function))
        return InProcessRunner(*common, None, function.name, self.units, function.call)

    def _list_module_paths(self) -> list[Path]:
        function = self.function
        return require_files("function", function[:1]) if isinstance(function, tuple) else []

    def simulate(
        self,
        samples: Table,
        run_directory: Path,
        previous: Table | None = None,
        outputs: Sequence[str] = (),
    ) -> Table:
        if not self.vectorized:
            return super().simulate(samples, run_directory, previous, outputs)
        if previous is not None:
            return previous
        results = self._call_vectorized(samples, run_directory)
        require_valid_results(samples, results, outputs, self.skip_checks)
        columns = {name: values for name, values in results.columns.items() if name not in samples}
        return samples.assign(columns, results.units)

    def simulate_shard(
        self, samples: Table, run_directory: Path, shard_index: int, shard_count: int
    ) -> int:
        if self.vectorized:
            return Source.simulate_shard(self, samples, run_directory, shard_index, shard_count)
        return super().simulate_shard(samples, run_directory, shard_index, shard_count)

    def _call_vectorized(self, samples: Table, run_directory: Path) -> Table:
        """Call the function once, on all cores, and return one row for each row of `samples`."""
        # With every input swept, all rows are one design.
        design = Design(replace(samples, swept=tuple(samples.columns)))
        runner = self.create_runner(design, run_directory)
        options = replace(runner.options, thread_count=concurrency.get_core_count())
        runner = replace(runner, options=options)
        with (
            tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory,
            closing(Supervisor()) as supervisor,
        ):
            try:
                result_path = runner.run_attempt(design, Path(directory), supervisor)
            except SimulationError as error:
                log_text = Path(directory, LOG_NAME).read_text("utf-8", "replace")
                log_tail = log_text[-_MAX_PRINTED_LOG_CHARACTERS:].rstrip()
                raise RfannError(f"{runner.function_name} failed: {error}\n{log_tail}") from None
            results = runner.read_result(result_path)
        if len(results) != len(samples):
            raise RfannError(
                f"{runner.function_name} returned {len(results)} rows for {len(samples)} input rows"
            )
        return results


def _pickle_callable(function: PythonCallable) -> dict[str, Any]:
    """Return the description from which a host process loads a copy of `function`."""
    import cloudpickle

    try:
        pickled = cloudpickle.dumps(function.call)
    except Exception as error:
        raise SettingError(
            "generate.function",
            f"{function.name} cannot be copied to another process ({error}); create that object "
            "inside the function, or omit `timeout`, `parallel` and `cluster`",
        ) from error
    return {
        "import_paths": [str(Path(path).absolute()) for path in sys.path],
        "pickle": base64.b64encode(pickled).decode(),
    }
