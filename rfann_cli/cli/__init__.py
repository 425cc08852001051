"""The command line. Each command parses its arguments, calls one public function and prints.

Only click is imported before a command runs, so that `--help` is quick.
"""

import atexit
import gc
import io
import os
import signal
import sys
from typing import Any, NoReturn

import click

from rfann_cli import __version__
from rfann_cli.cli import data_commands, design_commands, model_commands, stage_commands
from rfann_cli.cli.compare_command import compare
from rfann_cli.cli.explore_command import explore
from rfann_cli.utils.errors import RfannError


class _MainGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        """Return the commands in workflow order, where click would sort them."""
        return list(self.commands)

    def main(self, *args: Any, **options: Any) -> Any:
        """Run the command line. Its globs reach rfann unexpanded, and its output is UTF-8."""
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors=stream.errors)
        return super().main(*args, windows_expand_args=False, **options)

    def invoke(self, ctx: click.Context) -> Any:
        """Run a command, and convert its expected errors to a message and an exit status."""
        # Garbage collection of the libraries' objects, during import and at exit, takes 0.15 s.
        gc.set_threshold(20_000)
        atexit.register(gc.freeze)
        from rfann_cli.cli.console import log_to_stderr

        # Windows sends SIGBREAK for Ctrl-Break, and no SIGTERM.
        signal.signal(getattr(signal, "SIGBREAK", signal.SIGTERM), _raise_interrupt)
        try:
            with log_to_stderr():
                return super().invoke(ctx)
        except RfannError as error:
            _exit_with_error(str(error), error.exit_status)
        except BrokenPipeError:
            raise  # click exits silently when the reader closes the pipe
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno else str(error)
            if getattr(error, "winerror", None):  # its own text is more specific than errno's
                cause = error.strerror or cause
            _exit_with_error(f"{error.filename}: {cause}" if error.filename else cause, 1)
        except MemoryError:
            _exit_with_error("out of memory; use fewer rows or weights, or a larger machine", 1)
        except KeyboardInterrupt as interrupt:
            signal_number = interrupt.args[0] if interrupt.args else signal.SIGINT
            _exit_with_error("interrupted; run the same command to resume", 128 + signal_number)


def _raise_interrupt(signal_number: int, _frame: object) -> NoReturn:
    raise KeyboardInterrupt(signal_number)


def _exit_with_error(message: str, exit_status: int) -> NoReturn:
    click.echo(f"Error: {message}", err=True)
    sys.exit(exit_status)


@click.group(
    cls=_MainGroup,
    commands=[
        *data_commands.COMMANDS,
        *stage_commands.COMMANDS,
        *model_commands.COMMANDS,
        explore,
        compare,
        *design_commands.COMMANDS,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="rfann")
def main() -> None:
    """Turn RF and microwave simulations or measurements into fast, accurate neural models.

    Start with `rfann init`, then `rfann run fet.yaml`.
    """
