"""The options that choose a model and override settings."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

CONSOLE_PORT = 8080  # here, since `--help` shows it and the settings are slow to load

ModelOption = Annotated[
    str | None,
    typer.Option(
        metavar="MODEL",
        help="A folder, a published version, `starter` or `starter-fast`. Defaults to the "
        "registry's live model if Redis is configured, and otherwise to the starter.",
    ),
]
PolicyOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A policy to apply, in place of the registry's."),
]


def _setting(name: str, kind: type, help_text: str, envvar: str | None = None) -> inspect.Parameter:
    option = typer.Option(help=help_text, envvar=envvar, rich_help_panel="Settings")
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[kind | None, option],
    )


_SETTINGS = (
    _setting("config", Path, "A TOML file of settings.", "UPSTANDER_CONFIG"),
    _setting("broker", str, "Kafka's host:port list."),
    _setting("redis", str, "Redis's URL."),
    _setting("prefix", str, "The prefix of Upstander's topics, groups and Redis keys."),
    _setting("post_topics", str, "The topics that hold posts, separated by commas."),
    _setting("metrics_port", int, "The port for metrics and health checks."),
)


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Turn a command's first parameter, `settings`, into the flags that fill it."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        from upstander.schemas.settings import load_settings

        flags = {setting.name: arguments.pop(setting.name) for setting in _SETTINGS}
        command(load_settings(**flags), **arguments)

    _, *own = inspect.signature(command).parameters.values()
    parameters = [*own, *_SETTINGS]
    run.__dict__["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    del run.__dict__["__wrapped__"]
    return run
