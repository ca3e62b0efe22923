"""`upstander score`"""

import json
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from upstander.commands.options.files import with_layout
from upstander.commands.options.settings import ModelOption, PolicyOption, with_settings
from upstander.schemas.errors import UpstanderError
from upstander.terminal import out
from upstander.views.tables import print_notes

if TYPE_CHECKING:
    from upstander.schemas.post import Post
    from upstander.schemas.settings import Settings
    from upstander.scoring.classifier import Classifier
    from upstander.trainer.reading import Layout

_MOST_UNCOMPILED = 3_000  # characters, which take about as long as loading the compiled loops


@with_settings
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
    from upstander.schemas.post import Post
    from upstander.scoring.judging import judge_posts
    from upstander.scoring.kernels.compiled import uncompiled
    from upstander.scoring.registry.loading import load_model
    from upstander.views.decisions import decision_line

    is_small = not file and sum(map(len, texts or ())) <= _MOST_UNCOMPILED
    with uncompiled() if is_small else nullcontext():
        classifier = load_model(settings, model, policy=policy)
        typed = [Post(id=str(n), text=text) for n, text in enumerate(texts or (), 1)]
        for posts in _read(file, layout, classifier, community) if file else [typed]:
            for post in posts:
                post.community = post.community or community
            judgement = judge_posts(classifier, posts, evidence=True)
            for post, decision in zip(posts, judgement.decisions(), strict=True):
                if as_json:
                    print(json.dumps({"id": post.id, **decision.model_dump()}))
                else:
                    out.print(decision_line(post.text, decision))


def _read(
    file: Path, layout: "Layout", classifier: "Classifier", community: str | None
) -> Iterator[list["Post"]]:
    from upstander.trainer.evaluation.policy_notes import policy_notes
    from upstander.trainer.reading import PostFile

    posts = PostFile.for_model(file, layout, classifier.info)
    for batch in posts.batches():
        yield batch.posts
    print_notes([*posts.notes, *(() if community else policy_notes(posts, classifier))])
