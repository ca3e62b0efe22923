"""`upstander demo`"""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from upstander.commands.options.files import LABELS, PEOPLE, TIMES, with_layout
from upstander.commands.options.settings import with_settings
from upstander.terminal import err, out, safe_text
from upstander.views.tables import print_notes

if TYPE_CHECKING:
    from upstander.schemas.settings import Settings
    from upstander.trainer.reading import Layout

SAMPLE = Path(__file__).parents[1] / "sample" / "model-labelled-posts.csv"
_SECONDS_OF_POSTS = 5


@with_settings
@with_layout(LABELS, PEOPLE, TIMES)
def demo(
    settings: "Settings",
    layout: "Layout",
    file: Annotated[
        Path | None, typer.Option("--input", help="Your own posts, in place of the sample.")
    ] = None,
    model: Annotated[
        str, typer.Option(help="A folder, a version, `starter` or `starter-fast`.")
    ] = "starter",
) -> None:
    """Watch the whole flow: posts, flags, verdicts, incidents and error rates.

    It starts a broker and a Redis of its own unless you name yours, and leaves nothing behind.
    """
    from upstander.commands import replaying
    from upstander.scoring.registry.loading import load_model
    from upstander.streamer.replay.sandbox import all_topics, isolated
    from upstander.streamer.replay.sending import Pace
    from upstander.streamer.services.embedded import embedded_broker
    from upstander.views.decisions import flag_line
    from upstander.views.replay import print_replay

    classifier = load_model(settings, model)
    posts = replaying.open_posts(file or SAMPLE, layout, classifier)
    about = "posts" if file else "made-up, model-labelled posts"
    err.print(safe_text(f"Model: {classifier.info.name}. Input: {posts.rows:,} {about}."))
    settings = isolated(settings)
    with ExitStack() as services:
        if "broker" not in settings.model_fields_set:
            settings = services.enter_context(embedded_broker(settings, all_topics(settings)))
            err.print("Kafka: librdkafka's embedded broker, started for this run.")
        done = replaying.replay_file(
            settings,
            classifier,
            posts,
            Pace(rate=posts.rows / _SECONDS_OF_POSTS),
            flooding=posts.time_column is not None,
            on_flag=lambda flag: out.print(flag_line(flag)),
        )
    print_notes(posts.notes)
    print_replay(done, by_class=False)
