"""`upstander score`"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from schemas.errors import UpstanderError
from upstander.commands.file_options import with_layout
from upstander.options import ModelOption, with_settings
from upstander.sheet_views import print_notes
from upstander.terminal import out

if TYPE_CHECKING:
    from schemas.post import Post
    from schemas.settings import Settings
    from scoring.served import ServedModel
    from trainer.reading import Layout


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
        bool, typer.Option("--json", help="One line of JSON for each post.")
    ] = False,
    model: ModelOption = None,
) -> None:
    """Score posts, and highlight the words that earned a flag."""
    if bool(texts) == bool(file):
        raise UpstanderError('Give either posts, as in `score "you idiot"`, or --input FILE.')
    from schemas.post import Post
    from scoring.served import load_model
    from upstander.views import decision_line

    served = load_model(settings, model)
    typed = [Post.model_construct(id=str(n), text=text) for n, text in enumerate(texts or (), 1)]
    for posts in _read(file, layout, served) if file else [typed]:
        judgement = served.judge([post.text for post in posts], [post.features for post in posts])
        for post, decision in zip(posts, judgement.decisions(), strict=True):
            if as_json:
                print(json.dumps({"id": post.id, **decision.model_dump()}))
            else:
                out.print(decision_line(post.text, decision))


def _read(file: Path, layout: "Layout", served: "ServedModel") -> Iterator[list["Post"]]:
    from trainer.reading import PostFile

    card = served.scorer.bundle.card
    columns = [column.name for column in card.columns]
    posts = PostFile(file, layout, features=columns, needs_text=bool(card.blocks))
    for batch in posts.batches():
        yield batch.posts
    print_notes(posts.notes)
