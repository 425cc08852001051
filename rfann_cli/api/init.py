"""`rfann init`."""

import re
from pathlib import Path
from typing import Any

from rfann_cli.io.memory_tables import is_in_memory
from rfann_cli.pipeline.commands import starter_config
from rfann_cli.pipeline.commands.data_import import Files, build_data_section
from rfann_cli.pipeline.commands.examples import iterate_example_files, list_examples
from rfann_cli.utils.errors import UsageError, format_suggestion
from rfann_cli.utils.progress import log

DEFAULT_EXAMPLE = "fet"


def init(example_or_files: Files = (), output: Path | str | None = None, **settings: Any) -> Path:
    """Write a commented config that runs, and return its path. No file is ever overwritten.

    `example_or_files` is the name of a shipped example (by default `fet`), or data files, for
    which `settings` are the keys of a config's `data:`.
    """
    if is_in_memory(example_or_files):
        raise UsageError("a config file names data files; pass data in memory to rfann.fit")
    if isinstance(example_or_files, Path | str):
        example_or_files = [example_or_files]
    arguments = list(map(str, example_or_files))
    is_default = not arguments and not settings.get("manifest")
    data = build_data_section([DEFAULT_EXAMPLE] if is_default else arguments, settings)
    name = str(data.files[0]) if len(data.files) == 1 else ""
    descriptions = list_examples()
    # A path such as ./fet names a file, although it normalizes to the name of an example.
    if name in descriptions and arguments in ([], [name]):
        if data.model_fields_set != {"files"}:
            raise UsageError(f"{name} is an example, and these options are for data files")
        config_path = Path(output or f"{name}.yaml")
        starter_config.write_new_files(dict(iterate_example_files(name, config_path)))
        if is_default:
            lines = [f"  {key:18} {text}" for key, text in descriptions.items() if key != name]
            log.info("%s", "\n".join(["Other examples, for `rfann init NAME`:", *lines]))
    elif re.fullmatch(r"[\w-]+", name) and not Path(name).exists():
        raise UsageError(f"{name} is no example or file; {format_suggestion(name, descriptions)}")
    else:
        config_path = Path(output or f"{starter_config.derive_config_name(data)}.yaml")
        text = starter_config.generate_config(data, config_path.parent)
        starter_config.write_new_files({config_path: text.encode()})
    log.info("Wrote %s. Next: rfann run %s", config_path, config_path)
    return config_path
