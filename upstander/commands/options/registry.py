"""What the commands that change the registry share."""

from typing import TYPE_CHECKING, Annotated

import typer

from upstander.terminal import err, safe_text

if TYPE_CHECKING:
    from upstander.registry.store import Registry
    from upstander.schemas.settings import Settings

By = Annotated[
    str | None, typer.Option(help="The name to record in the history. Defaults to user@host.")
]


def open_registry(settings: "Settings", by: str | None = None) -> "Registry":
    from upstander.registry.store import Registry

    return Registry.open(settings, by)


def note_unused_thresholds(registry: "Registry") -> None:
    """After a rollback, which is never refused: say if the policy no longer fits the live model."""
    from upstander.registry.policies import unused_thresholds_note

    state = registry.state()
    if state.live:
        classes = state.models[state.live].classes
        if note := unused_thresholds_note(registry.policies.live(), state.live, classes):
            err.print(safe_text(note))
