"""`upstander models`: the registry."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from upstander.commands import pins
from upstander.commands.options.registry import By, note_unused_thresholds, open_registry
from upstander.commands.options.settings import with_settings
from upstander.schemas.errors import UpstanderError
from upstander.terminal import err, out, safe_text
from upstander.views.registry import print_finding, print_history, print_overrides, threshold_text

if TYPE_CHECKING:
    from upstander.registry.store import Registry
    from upstander.schemas.settings import Settings

models = typer.Typer(help="Publish models to Redis, and choose the live one.", no_args_is_help=True)

_MODEL_HELP = "A folder, a published version, `starter` or `starter-fast`."
ModelArgument = Annotated[str, typer.Argument(help=_MODEL_HELP)]


@models.command()
@with_settings
def publish(settings: "Settings", model: ModelArgument, by: By = None) -> None:
    """Store a model, and print its version. Workers take it only once it is promoted."""
    from upstander.registry.loading import local_bundle

    registry = open_registry(settings, by)
    bundle = local_bundle(model) or registry.fetch(model)
    registry.publish(bundle)
    out.print(bundle.version)


@models.command("list")
@with_settings
def list_models(settings: "Settings") -> None:
    """Show the published models, each with its own thresholds."""
    state = open_registry(settings).state()
    if not state.models:
        err.print("No model is published; start with `upstander models promote starter`.")
    roles = {state.shadow: "shadow", state.live: "live"}
    for version, model in state.models.items():
        limits = ", ".join(threshold_text(name, model.thresholds) for name in model.classes)
        when = f"{model.published_at:%Y-%m-%d %H:%M}"
        out.print(
            safe_text(f"{version}  {roles.get(version, ''):6}  {when}  {model.name}  ({limits})")
        )


@models.command()
@with_settings
def promote(
    settings: "Settings",
    model: ModelArgument,
    force: Annotated[
        bool, typer.Option("--force", help="Promote it even if the checks find a loss.")
    ] = False,
    if_none: Annotated[
        bool, typer.Option("--if-none", help="Promote it only if no model is live yet.")
    ] = False,
    by: By = None,
) -> None:
    """Make a model live, publishing it if needed. Workers switch to it within seconds.

    It is refused if it drops a class, gets clear cases or pinned examples wrong that the live
    model gets right, or misses more abuse by the verdicts.
    """
    registry = open_registry(settings, by)
    if if_none:
        if live := registry.state().live:
            out.print(f"{live} stays live.")
        else:
            out.print(f"{registry.promote(_published(registry, model), if_none=True)} is live.")
        return
    from upstander.streamer.store.promotion import promote_unless_worse
    from upstander.views.error_rates import print_comparison

    version = _published(registry, model)
    show = partial(print_comparison, version)
    promote_unless_worse(
        settings, registry, version, force=force, on_finding=print_finding, on_comparison=show
    )
    out.print(f"{version} is live.")


@models.command()
@with_settings
def shadow(
    settings: "Settings",
    model: Annotated[str | None, typer.Argument(help=_MODEL_HELP)] = None,
    off: Annotated[bool, typer.Option("--off", help="Stop the shadow.")] = False,
    by: By = None,
) -> None:
    """Have a model score the live traffic and flag nothing, so that verdicts compare the two."""
    if bool(model) == off:
        raise UpstanderError("Give either a model or --off.")
    registry = open_registry(settings, by)
    version = _published(registry, model) if model else None
    registry.shadow(version)
    out.print(f"{version} is the shadow." if version else "There is no shadow.")


@models.command()
@with_settings
def rollback(settings: "Settings", by: By = None) -> None:
    """Go back to the model that was live before, with the thresholds that it had."""
    registry = open_registry(settings, by)
    out.print(f"{registry.rollback()} is live.")
    note_unused_thresholds(registry)


@models.command()
@with_settings
def thresholds(
    settings: "Settings",
    changes: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="CLASS=VALUE...", help="The changes, such as insult=0.8 or threat=off."
        ),
    ] = None,
    model: Annotated[
        str | None, typer.Option(help="The model to change. Defaults to the live one.")
    ] = None,
    by: By = None,
) -> None:
    """Change thresholds or turn classes off, with no restart; then show the model's own.

    Where the policy has a threshold for a class, that one holds instead, and this says so.
    """
    registry = open_registry(settings, by)
    version = _published(registry, model) if model else registry.live()
    if changes:
        registry.set_thresholds(version, dict(map(_parse_change, changes)))
    published = registry.state().models[version]
    for name in published.classes:
        out.print(safe_text(threshold_text(name, published.thresholds)))
    if policy := registry.policies.live():
        print_overrides(policy, published.classes)


@models.command()
@with_settings
def history(settings: "Settings") -> None:
    """Show who changed what, and when."""
    changes = open_registry(settings).history()
    rows = ((one.at, (one.by, one.action, one.model or "", one.detail)) for one in changes)
    print_history(("who", "did", "model", ""), rows)


@models.command()
@with_settings
def remove(
    settings: "Settings",
    version: Annotated[str, typer.Argument(help="A published version.")],
    by: By = None,
) -> None:
    """Delete a model that is neither live nor the shadow. It can't be rolled back to."""
    open_registry(settings, by).remove(version)
    out.print(f"{version} is removed.")


for command in (pins.pin, pins.pins, pins.unpin):
    models.command()(command)


def _published(registry: "Registry", model: str) -> str:
    from upstander.registry.loading import ensure_published

    return ensure_published(registry, model)


def _parse_change(change: str) -> tuple[str, float | None]:
    name, _, value = change.rpartition("=")
    try:
        return name.strip(), None if value.strip().lower() == "off" else float(value)
    except ValueError:
        raise UpstanderError(f"Can't read {change!r}; write CLASS=0.8, or CLASS=off.") from None
