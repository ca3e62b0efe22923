"""`upstander topics`"""

from typing import TYPE_CHECKING, Annotated

import typer

from upstander.options import with_settings
from upstander.terminal import out

if TYPE_CHECKING:
    from upstander.schemas.settings import Settings

topics = typer.Typer(help="Make the Kafka topics.", no_args_is_help=True)


@topics.command()
@with_settings
def create(
    settings: "Settings",
    partitions: Annotated[
        int,
        typer.Option(min=1, help="For each new topic. It is the most workers that can share one."),
    ] = 6,
    replicas: Annotated[
        int | None, typer.Option(min=1, help="Without it: 3, or as many brokers as there are.")
    ] = None,
    retention_days: Annotated[
        float, typer.Option(min=0.01, help="How long a new topic keeps a message.")
    ] = 30,
) -> None:
    """Make our topics, and any missing post topic. Those that exist are left as they are."""
    from upstander.streamer.topics import create_topics, our_topics

    wanted = [*settings.post_topics, *our_topics(settings)]
    made = create_topics(
        settings, wanted, partitions=partitions, replicas=replicas, retention_days=retention_days
    )
    for topic in wanted:
        out.print(f"{'created' if topic in made else 'exists '}  {topic}")
