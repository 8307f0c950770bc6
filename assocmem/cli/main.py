"""The `assocmem` command. Commands import what they need when they run, to keep --help quick."""

from __future__ import annotations

import functools
import io
import os
import signal
import sys
import traceback
import warnings
from collections.abc import Callable
from typing import Any

import typer

from ..errors import DivergenceWarning, InputError
from . import analyse, demo, export, memories, traces
from . import options as o


def _reporting(command: Callable[..., None]) -> Callable[..., None]:
    """Left to Python or typer, an error would exit with 1, which here is a verdict."""

    @functools.wraps(command)
    def run(**options: Any) -> None:
        try:
            try:
                command(**options)
            finally:
                sys.stdout.flush()
        except (typer.Exit, typer.BadParameter):
            raise
        except BrokenPipeError:  # the reader has seen enough, as `head` does
            os._exit(141)
        except (InputError, OSError, MemoryError) as error:
            o.say(f"error: {_cause(error)}")
            raise typer.Exit(2) from None
        except Exception:
            o.say(f"{traceback.format_exc()}error: this was unexpected; please report it")
            raise typer.Exit(3) from None

    return run


def _cause(error: Exception) -> str:
    from ..io.files import cause_of

    if isinstance(error, MemoryError):
        return f"this machine's memory ran out{f' ({error})' if str(error) else ''}"
    if isinstance(error, OSError) and error.errno:
        return f"{error.filename}: " * bool(error.filename) + cause_of(error)
    return str(error)


app = typer.Typer(
    help="Neural associative memories that recall by sparse recovery.\n\n"
    "Exit status: 0 done; 1 a cue was not recalled or a check failed; 2 bad input, or no room; "
    "3 an unexpected error.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    demo.demo,
    memories.learn,
    memories.recall,
    traces.simulate,
    traces.check,
    traces.animate,
    export.export,
    analyse.info,
    analyse.audit,
    analyse.certify,
    analyse.sweep,
):
    app.command()(_reporting(command))


def main() -> None:
    warnings.simplefilter("ignore", DivergenceWarning)  # the commands report it themselves
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe carries UTF-8, whatever the locale
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    # Unwinding removes a file that is half written.
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app(prog_name="assocmem")
    except SystemExit as done:
        if done.code in (128 + signal.SIGINT, 128 + signal.SIGTERM):
            os._exit(int(done.code))  # do not wait for a thread that is busy compiling
        raise
    finally:
        signal.signal(signal.SIGTERM, before)
