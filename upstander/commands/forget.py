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
    from upstander.streamer.review import forgotten
    from upstander.views.reading_cases import reading_progress

    with reading_progress() as progress:
        erased = forgotten.forget(settings, user, by=user_and_host(), progress=progress)
    if erased.decisions or erased.incident_records:
        fate = f"Erased from {erased.database}" if erased.database else "Hidden from reviewers"
        out.print(f"Erased from Redis: {_counted(erased.incident_records, 'incident record')}.")
        out.print(safe_text(f"{fate}: {_counted(erased.decisions, 'post')}."))
        out.print("Kafka keeps its messages until their topics' retention ends.")
    elif erased.forgotten_before:
        out.print(safe_text(f"Found nothing by or to {user!r} since the last `forget` of that id."))
    else:
        out.print(safe_text(f"Found nothing by or to {user!r}; an id must match exactly."))
    if erased.awaits_rewrite:
        out.print(
            "The file's unused space may hold scraps of text until it is rewritten. That stops "
            "reviewers, so a console does it once nobody is working, or in a day at the latest."
        )
    if erased.similar_names:
        names = ", ".join(map(repr, erased.similar_names))
        out.print(safe_text(f"There are posts by or to {names}, which this has not touched."))
    if not erased.database:
        out.print("A console erases them from its own database now, or when it next starts.")
    elif (file := default_file(settings)).exists() and str(file) != erased.database:
        out.print(safe_text(f"{file} holds cases too. If no console uses it now, delete it."))


def _counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"
