"""`upstander demo`"""

from collections.abc import Collection
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from upstander.commands.options.files import LABELS, PEOPLE, TIMES, with_layout
from upstander.commands.options.settings import with_settings
from upstander.schemas.errors import UpstanderError
from upstander.terminal import err, out, safe_text
from upstander.views.tables import print_notes

if TYPE_CHECKING:
    from upstander.schemas.post import Post
    from upstander.schemas.settings import Settings
    from upstander.scoring.classifier import Classifier
    from upstander.trainer.reading import Layout

SAMPLE = Path(__file__).parents[1] / "sample" / "model-labelled-posts.csv"
_SECONDS_OF_POSTS = 5
_MOST_CONSOLE_POSTS = 1_000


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
    console: Annotated[
        bool, typer.Option("--console", help="Open the moderators' web pages, until Ctrl-C.")
    ] = False,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port for --console. 0 is any free one.")
    ] = 0,
) -> None:
    """Watch the whole flow: posts, flags, verdicts, incidents and error rates.

    It starts a broker of its own unless you name yours, and leaves nothing behind.
    With --console it always uses its own.
    """
    from upstander.commands import replaying
    from upstander.registry.loading import load_model
    from upstander.streamer.replay.sandbox import all_topics, isolated
    from upstander.streamer.replay.sending import Pace
    from upstander.streamer.services.embedded import embedded_broker
    from upstander.views.decisions import flag_line
    from upstander.views.replay import print_replay

    classifier = load_model(settings, model)
    if console:
        _open_console(settings, classifier, layout, file, port)
        return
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
    err.print("\nTo review posts as a moderator would, run `upstander demo --console`.")


def _open_console(
    settings: "Settings", live: "Classifier", layout: "Layout", file: Path | None, port: int
) -> None:
    from upstander.commands.console_demo import run_console_demo
    from upstander.commands.replaying import open_posts, source_of
    from upstander.registry.hot_swap import ActiveModels
    from upstander.registry.loading import load_without_policy
    from upstander.scoring.policy.reading import read_policy

    err.print(safe_text(f"Model: {live.info.name}. The console opens in a moment."))
    labelled: list[tuple[Post, Collection[str]]] = []
    for path in [file] if file else [SAMPLE, SAMPLE.with_name("more-posts.csv")]:
        if (read := source_of(open_posts(path, layout, live)).labelled) is None:
            raise UpstanderError(f"{path} has no labels, which the simulated moderators need.")
        labelled += islice(read(), _MOST_CONSOLE_POSTS)
    policy = live.policy or read_policy(SAMPLE.with_name("policy.toml"), None)
    shadow = load_without_policy(settings, "starter-fast").with_policy(policy)
    models = ActiveModels(
        live.with_policy(policy), None if shadow.version == live.version else shadow
    )
    run_console_demo(models, labelled, port)
