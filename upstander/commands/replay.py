"""`upstander replay`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from upstander.commands.options.files import LABELS, PEOPLE, TIMES, with_layout
from upstander.commands.options.settings import ModelOption, PolicyOption, with_settings
from upstander.schemas.errors import UpstanderError
from upstander.terminal import out, safe_text
from upstander.views.tables import print_notes, progress_bar

if TYPE_CHECKING:
    from upstander.schemas.settings import Settings
    from upstander.trainer.reading import Layout


@with_settings
@with_layout(LABELS, PEOPLE, TIMES)
def replay(
    settings: "Settings",
    layout: "Layout",
    file: Annotated[Path, typer.Argument(help="A file of posts, with or without labels.")],
    rate: Annotated[
        float | None, typer.Option(min=0.001, help="Send this many posts a second.")
    ] = None,
    speed: Annotated[
        float | None,
        typer.Option(min=0.001, help="Follow the file's timestamps, this many times as fast."),
    ] = None,
    flooding: Annotated[bool, typer.Option("--flooding", help="Look for flooding too.")] = False,
    live: Annotated[
        bool,
        typer.Option("--live", help="Send to the real post topic. Moderators will see the flags."),
    ] = False,
    model: ModelOption = None,
    policy: PolicyOption = None,
) -> None:
    """Send a file's posts through Kafka, with a worker and a monitor of their own.

    With labels, it also sends verdicts and prints the estimates beside the true rates. Its topics,
    groups and keys have a prefix of their own, and are deleted when it ends.
    """
    if rate and speed:
        raise UpstanderError("Give --rate or --speed, not both.")
    if live and flooding:
        raise UpstanderError(
            "--live only feeds the post topic; run `upstander flooding` beside it."
        )
    if live and policy:
        raise UpstanderError("With --live, the running workers' policy applies; drop --policy.")
    from upstander.commands import replaying
    from upstander.registry.loading import load_model
    from upstander.registry.store import Registry
    from upstander.streamer.replay.sandbox import isolated
    from upstander.streamer.replay.sending import Pace, send_posts
    from upstander.streamer.topics import require_post_topics
    from upstander.views.replay import print_replay

    if live and not model and settings.redis and not Registry.open(settings).state().live:
        model = "starter-fast"  # here a model only says which extra columns to send
    classifier, pace = load_model(settings, model, policy=policy), Pace(rate, speed)
    posts = replaying.open_posts(file, layout, classifier, labels=not live)
    if speed and not posts.time_column:
        raise UpstanderError("--speed needs the posts' times; name them with --time-column.")
    if live:
        require_post_topics(settings)
    with progress_bar() as show:

        def advance(sent: int) -> None:
            show("Sending posts", sent, posts.rows)

        if live:
            sent = send_posts(settings, replaying.source_of(posts).posts(), pace, advance)
        else:
            done = replaying.replay_file(
                isolated(settings), classifier, posts, pace, flooding=flooding, on_progress=advance
            )
    print_notes(posts.notes)
    if live:
        out.print(safe_text(f"Sent {sent:,} posts to {settings.post_topics[0]}."))
    else:
        print_replay(done, by_class=len(classifier.thresholds) > 1)
