"""`upstander forget`"""

from typing import TYPE_CHECKING, Annotated

import typer

from upstander.commands.options.settings import with_settings
from upstander.terminal import out

if TYPE_CHECKING:
    from upstander.schemas.settings import Settings


@with_settings
def forget(
    settings: "Settings",
    user: Annotated[
        str, typer.Argument(help="The person's id, as it appears in posts' author or target field.")
    ],
) -> None:
    """Erase a person from Redis, so that no redelivery or rebuild brings them back."""
    from upstander.streamer.incidents import forgetting

    forgetting.forget(settings, user)
    out.print("Erased from Redis. Kafka keeps its messages until their topics' retention ends.")
