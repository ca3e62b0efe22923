"""`upstander policy`: the live policy."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from upstander.commands.options.registry import By, note_unused_thresholds, open_registry
from upstander.commands.options.settings import with_settings
from upstander.schemas.errors import UpstanderError
from upstander.terminal import err, out, safe_text
from upstander.views.registry import print_history

if TYPE_CHECKING:
    from upstander.schemas.registry import RegistryState
    from upstander.schemas.settings import Settings

policy = typer.Typer(
    help="Set the live policy: allowed terms, blocked terms and thresholds.", no_args_is_help=True
)


@policy.command("set")
@with_settings
def set_policy(
    settings: "Settings",
    file: Annotated[Path, typer.Argument(help="A policy, in TOML.")],
    by: By = None,
) -> None:
    """Check a file and make it the live policy. Workers take it within a second."""
    from upstander.scoring.policy.reading import read_policy

    registry = open_registry(settings, by)
    rules = read_policy(file, _known_classes(registry.state()))
    registry.policies.set(rules)
    out.print(f"The policy {rules.version} is live.")


@policy.command()
@with_settings
def show(
    settings: "Settings",
    version: Annotated[
        str | None, typer.Argument(help="An earlier policy's version. Defaults to the live one.")
    ] = None,
) -> None:
    """Print a policy's file as it was written."""
    policies = open_registry(settings).policies
    changes = [change for change in policies.history() if version in (None, change.policy)]
    if version and not changes:
        raise UpstanderError(
            f"No policy has the version {version}; see `upstander policy history`."
        )
    if (stored := policies.fetch(changes[-1] if changes else None)) is None:
        err.print("No policy is live; set one with `upstander policy set FILE`.")
        return
    err.print(f"This is the policy {stored.version}.")
    if out.is_terminal:
        for line in stored.text.splitlines():
            out.print(safe_text(line))
    else:
        sys.stdout.buffer.write(stored.text.encode())


@policy.command()
@with_settings
def rollback(settings: "Settings", by: By = None) -> None:
    """Go back to the policy that was live before, or to none."""
    registry = open_registry(settings, by)
    earlier = registry.policies.rollback()
    out.print(f"The policy {earlier.version} is live." if earlier else "No policy is live.")
    note_unused_thresholds(registry)


@policy.command()
@with_settings
def history(settings: "Settings") -> None:
    """Show who changed the policy, and when."""
    changes = open_registry(settings).policies.history()
    rows = ((one.at, (one.by, one.action, one.policy or "none")) for one in changes)
    print_history(("who", "did", "policy"), rows)


def _known_classes(state: "RegistryState") -> list[str]:
    """The live model's. With none, workers name their models, so any that they may have."""
    if state.live:
        return list(state.models[state.live].classes)
    from upstander.scoring.bundles.starters import load_starter

    published = (name for model in state.models.values() for name in model.classes)
    return list(dict.fromkeys([*load_starter("starter-fast").card.classes, *published]))
