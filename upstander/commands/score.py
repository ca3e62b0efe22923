"""`upstander score`: a newcomer's first command, so it must answer quickly."""

from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from upstander.commands.parameters import ModelOption, PolicyOption, with_layout
from upstander.registry.loading import load_model
from upstander.schemas.errors import UpstanderError
from upstander.schemas.post import Post
from upstander.schemas.settings import Settings
from upstander.scoring.classifier import Classifier
from upstander.scoring.results import Judgement
from upstander.terminal import err, out, print_notes, progress_bar
from upstander.text.kernels.loops import uncompiled
from upstander.trainer.jobs import judge_on_all_cores
from upstander.trainer.reader import Layout, PostFile
from upstander.views.decisions import print_json_lines, print_lines

_MOST_UNCOMPILED = 2_000  # characters, which take about a second as plain Python


@with_layout()
def score(
    settings: Settings,
    layout: Layout,
    texts: Annotated[
        list[str] | None, Argument(metavar="TEXT...", help="Posts, each in quotes.")
    ] = None,
    file: Annotated[Path | None, Option("--input", help="A file of posts.")] = None,
    as_json: Annotated[
        bool, Option("--json", help="Print one line of JSON for each post.")
    ] = False,
    model: ModelOption = None,
    policy: PolicyOption = None,
    community: Annotated[
        str | None, Option(help="The community of posts that name none, for the policy.")
    ] = None,
) -> None:
    """Score posts, and highlight the words that caused a flag."""
    if bool(texts) == bool(file):
        raise UpstanderError('Give either posts, as in `score "you idiot"`, or --input FILE.')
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
    layout: Layout,
    classifier: Classifier,
    community: str | None,
    show: Callable[[list[Post], Judgement], None],
) -> None:
    from upstander.trainer.evaluation.files import policy_notes  # slow to import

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
