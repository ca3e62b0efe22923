"""`upstander topics`"""

from typing import TYPE_CHECKING, Annotated

import typer

from upstander.commands.options.settings import with_settings
from upstander.terminal import out

if TYPE_CHECKING:
    from upstander.schemas.settings import Settings

topics = typer.Typer(help="Create the Kafka topics.", no_args_is_help=True)


@topics.command()
@with_settings
def create(
    settings: "Settings",
    partitions: Annotated[
        int,
        typer.Option(min=1, help="Partitions of each new topic, and so the most workers."),
    ] = 6,
    replicas: Annotated[
        int | None,
        typer.Option(
            min=1,
            help="The replication factor. Defaults to 3, or to the number of brokers if lower.",
        ),
    ] = None,
    retention_days: Annotated[
        float, typer.Option(min=0.01, help="How many days a new topic keeps its messages.")
    ] = 30,
) -> None:
    """Create Upstander's topics and any missing post topic. Existing ones are not changed."""
    from upstander.streamer.topics import create_topics, forbidden_topics, our_topics

    forbidden = forbidden_topics(settings, settings.post_topics)
    wanted = [one for one in (*settings.post_topics, *our_topics(settings)) if one not in forbidden]
    made = create_topics(
        settings, wanted, partitions=partitions, replicas=replicas, retention_days=retention_days
    )
    for topic in forbidden:
        out.print(f"skipped  {topic} (we have no permission on it)")
    for topic in wanted:
        out.print(f"{'created' if topic in made else 'exists '}  {topic}")
