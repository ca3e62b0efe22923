"""The commands that put your posts through a model: `score`, `demo` and `replay`."""

from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from upstander.commands.parameters import (
    LABELS,
    PEOPLE,
    TIMES,
    ModelOption,
    PolicyOption,
    with_layout,
)
from upstander.schemas.errors import UpstanderError
from upstander.terminal import err, out, print_notes, progress_bar

if TYPE_CHECKING:
    from upstander.schemas.post import Post
    from upstander.schemas.settings import Settings
    from upstander.scoring.classifier import Classifier
    from upstander.scoring.results import Judgement
    from upstander.trainer.reader import Layout

_MOST_UNCOMPILED = 2_000  # characters, which take about a second as plain Python


@with_layout()
def score(
    settings: "Settings",
    layout: "Layout",
    texts: Annotated[
        list[str] | None, typer.Argument(metavar="TEXT...", help="Posts, each in quotes.")
    ] = None,
    file: Annotated[Path | None, typer.Option("--input", help="A file of posts.")] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print one line of JSON for each post.")
    ] = False,
    model: ModelOption = None,
    policy: PolicyOption = None,
    community: Annotated[
        str | None, typer.Option(help="The community of posts that name none, for the policy.")
    ] = None,
) -> None:
    """Score posts, and highlight the words that caused a flag."""
    if bool(texts) == bool(file):
        raise UpstanderError('Give either posts, as in `score "you idiot"`, or --input FILE.')
    from upstander.registry.loading import load_model
    from upstander.schemas.post import Post
    from upstander.text.kernels.loops import uncompiled
    from upstander.views.decisions import print_json_lines, print_lines

    show = print_json_lines if as_json else print_lines
    if file:
        _score_file(file, layout, load_model(settings, model, policy=policy), community, show)
        return
    posts = [Post(text, str(n), community=community) for n, text in enumerate(texts or (), 1)]
    is_small = sum(len(post.text) + 1 for post in posts) <= _MOST_UNCOMPILED
    with uncompiled() if is_small else nullcontext():
        show(posts, load_model(settings, model, policy=policy).judge(posts))


def _score_file(
    path: Path,
    layout: "Layout",
    classifier: "Classifier",
    community: str | None,
    show: Callable[[list["Post"], "Judgement"], None],
) -> None:
    from upstander.trainer.evaluation.files import policy_notes
    from upstander.trainer.jobs import judge_on_all_cores
    from upstander.trainer.reader import PostFile

    file, done = PostFile.for_model(path, layout, classifier.info), 0
    # Lines on a terminal are their own sign of progress.
    with progress_bar() if err.is_terminal and not out.is_terminal else nullcontext() as progress:
        for batch in file.batches():
            if progress:
                progress("Scoring", done, file.rows)
            for post in batch.posts if community else ():
                post.community = post.community or community
            show(batch.posts, judge_on_all_cores(classifier, batch.posts, evidence=True))
            done += len(batch.posts)
    print_notes([*file.notes, *(() if community else policy_notes(file, classifier))])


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
    from upstander.commands import simulation

    if console:
        simulation.console_demo(settings, layout, file, model, port)
    else:
        simulation.terminal_demo(settings, layout, file, model)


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
    from upstander.commands import simulation
    from upstander.streamer.replay.sending import Pace

    pace = Pace(rate, speed)
    simulation.replay_file(
        settings, layout, file, model, policy, pace, flooding=flooding, live=live
    )
