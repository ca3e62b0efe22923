"""The command line: it registers the commands, and prints each error as one sentence."""

import atexit
import gc
import logging
import os
import sys
from io import TextIOWrapper
from typing import Annotated

import typer

from upstander.commands.cases import estimates, export, forget, report, review
from upstander.commands.parameters import Command, Commands
from upstander.commands.posts import demo, replay, score
from upstander.commands.registry import models, policy
from upstander.commands.stream import dead_letters, doctor, flooding, monitor, topics, worker
from upstander.commands.training import compare, evaluate, train
from upstander.commands.tune import tune
from upstander.commands.web import console, serve, users, webhooks
from upstander.schemas.errors import UpstanderError
from upstander.terminal import err, out, safe_text

_PANELS: dict[str, tuple[Command | Commands, ...]] = {
    "Try it": (demo, score),
    "Models": (train, evaluate, compare, tune, models, policy),
    "The stream": (topics, worker, monitor, flooding, replay, doctor, dead_letters),
    "HTTP": (serve, webhooks),
    "Moderation": (console, users, review, estimates, report, export, forget),
}


def build_app() -> typer.Typer:
    app = Commands(
        help="Flags bullying and abuse in a Kafka stream, and measures how often it is wrong.",
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode="markdown",
    )
    app.callback()(_global_options)
    for panel, commands in _PANELS.items():
        for command in commands:
            if isinstance(command, Commands):
                app.add_typer(command, rich_help_panel=panel)
            else:
                app.command(rich_help_panel=panel)(command)
    return app


def main() -> None:
    _configure_logging()
    _start_and_end_quickly()
    if isinstance(sys.stdout, TextIOWrapper):  # its encoding may lack some of a post's characters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        build_app()(prog_name="upstander")
    except UpstanderError as error:
        err.print(safe_text(str(error)))
        sys.exit(1)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        out.print(f"upstander {version('upstander')}")
        raise typer.Exit


def _global_options(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version and exit.", callback=_print_version),
    ] = False,
) -> None:
    pass


def _start_and_end_quickly() -> None:
    gc.set_threshold(50_000)  # importing makes many objects, and little garbage
    atexit.register(_skip_the_last_collection)
    # Idle BLAS threads spin for 2 to this power of cycles. By default, that is 0.1 s on each core.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")


def _skip_the_last_collection() -> None:
    """It takes up to 0.1 s. Without it, though, the training libraries print warnings of leaks."""
    if sys.modules.keys().isdisjoint({"sklearn", "torch"}):
        gc.freeze()


def _configure_logging() -> None:
    """Log only our lines, since Faust's and the Kafka clients' can quote a post or a credential."""
    logging.basicConfig(handlers=[logging.NullHandler()])
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    ours = logging.getLogger("upstander")
    ours.addHandler(handler)
    ours.setLevel(logging.INFO)
