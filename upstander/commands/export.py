"""`upstander export`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from upstander.commands.options.settings import with_settings
from upstander.schemas.errors import UpstanderError
from upstander.terminal import err, out, safe_text

if TYPE_CHECKING:
    from upstander.schemas.settings import Settings


@with_settings
def export(
    settings: "Settings",
    file: Annotated[
        Path,
        typer.Argument(metavar="FILE", help="The file to write. Its name ends in .jsonl or .csv."),
    ],
) -> None:
    """Write every reviewed post that is kept to a file that `train` accepts.

    Each row's `sample_weight` says how many posts of the real traffic it stands for. Rows
    also hold the post's `community` and `features`.
    """
    from upstander.cases.export import ReviewedPosts, write_export
    from upstander.streamer.store.edits import check_edits
    from upstander.streamer.store.ingest import caught_up
    from upstander.views.reading_cases import reading_progress

    with reading_progress() as progress, caught_up(settings, progress) as database:
        check_edits(database)
        posts = ReviewedPosts(database)
        rows = write_export(posts, file)
    left_out = {
        "that have expired from Kafka": posts.expired,
        "by or to people who were forgotten": posts.forgotten,
        "whose flags carry no text": posts.without_text,
        "whose verdict, by `post_id`, may mean an edit or another topic's post": posts.other_text,
    }
    for reason, count in left_out.items():
        if count:
            err.print(f"Left out {count:,} reviewed posts {reason}.")
    if posts.unchecked:
        err.print(
            f"Kept {posts.unchecked:,} posts that were reviewed by `post_id` and can't be checked "
            "for edits, because the post topics don't show them."
        )
    if database.is_temporary:
        err.print(
            "There is no database here, so this covers only what Kafka still holds. "
            "For a console's older cases, set UPSTANDER_DATABASE to its database."
        )
    if not rows:
        raise UpstanderError(
            "There is no reviewed post with text; give verdicts with `upstander review`."
        )
    out.print(safe_text(f"Wrote {rows:,} reviewed post{'s' * (rows != 1)} to {file}."))
