"""The command line: it registers the commands, and prints each error as one sentence."""

import atexit
import gc
import logging
import os
import sys
from importlib import import_module
from io import TextIOWrapper
from typing import Annotated

import typer

from upstander.schemas.errors import UpstanderError
from upstander.terminal import err, out, safe_text

_COMMANDS = {  # by their panel in the help, each as `module.function` in `commands/`
    "Try it": "replay.demo score.score",
    "Models": "train.train evaluate.evaluate compare.compare tune.tune registry.models "
    "registry.policy",
    "The stream": "stream.topics stream.worker stream.monitor stream.flooding replay.replay "
    "stream.doctor stream.dead_letters",
    "HTTP": "web.serve stream.webhooks",
    "Moderation": "web.console web.users cases.review cases.estimates cases.report cases.export "
    "cases.forget",
}


def build_app(wanted: str | None = None) -> typer.Typer:
    """Register the commands, or only the `wanted` one if it exists, which is quicker."""
    app = typer.Typer(
        help="Flags bullying and abuse in a Kafka stream, and measures how often it is wrong.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode="markdown",
    )
    app.callback()(_global_options)
    places = {
        function.replace("_", "-"): (panel, module, function)
        for panel, commands in _COMMANDS.items()
        for module, function in (command.split(".") for command in commands.split())
    }
    for name in [wanted] if wanted in places else places:
        panel, module, function = places[name]
        command = getattr(import_module(f"upstander.commands.{module}"), function)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, rich_help_panel=panel)
        else:
            app.command(rich_help_panel=panel)(command)
    return app


def main() -> None:
    _configure_logging()
    _start_and_end_quickly()
    if isinstance(sys.stdout, TextIOWrapper):  # its encoding may lack some of a post's characters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        build_app(*sys.argv[1:2])(prog_name="upstander")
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
