"""`upstander forget`"""

from typing import TYPE_CHECKING, Annotated

import typer

from upstander.commands.options.settings import with_settings
from upstander.terminal import out, safe_text

if TYPE_CHECKING:
    from upstander.schemas.settings import Settings


@with_settings
def forget(
    settings: "Settings",
    user: Annotated[
        str, typer.Argument(help="The person's id, as it appears in posts' author or target field.")
    ],
) -> None:
    """Erase a person's posts so far, and those to them, from the cases and the incidents.

    No redelivery or rebuild brings them back. The id must match exactly, letter case included.
    """
    from upstander.cases.database import default_file
    from upstander.schemas.registry import user_and_host
    from upstander.streamer.store import forgetting
    from upstander.views.reading_cases import reading_progress

    with reading_progress() as progress:
        erased = forgetting.forget(settings, user, by=user_and_host(), progress=progress)
    if count := erased.decisions:
        fate = f"Erased from {erased.database}" if erased.database else "Hidden from reviewers"
        out.print(safe_text(f"{fate}: {count:,} post{'s' * (count != 1)}."))
        out.print("Kafka keeps its messages until their topics' retention ends.")
    elif erased.forgotten_before:
        out.print(safe_text(f"Found nothing by or to {user!r} since the last `forget` of that id."))
    else:
        out.print(safe_text(f"Found nothing by or to {user!r}; an id must match exactly."))
    if erased.awaits_vacuum:
        out.print(
            "The file's unused space may hold scraps of text until it is rewritten. That stops "
            "reviewers, so it is done once nobody is working, or in a day at the latest."
        )
    if erased.similar_names:
        names = ", ".join(map(repr, erased.similar_names))
        out.print(safe_text(f"There are posts by or to {names}, which this has not touched."))
    if not erased.database:
        out.print("A monitor or a console erases them from its database as soon as it runs.")
    elif (file := default_file(settings)).exists() and str(file) != erased.database:
        out.print(safe_text(f"{file} holds cases too. If nothing uses it now, delete it."))
