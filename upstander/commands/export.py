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
    """Write recently reviewed posts to a file that `train` accepts.

    Each row's `sample_weight` says how many posts of the real traffic it stands for.
    """
    from upstander.streamer.review.export import ReviewedPosts, write_export

    posts = ReviewedPosts(settings)
    rows = write_export(posts, file)
    if posts.expired:
        err.print(f"Left out {posts.expired:,} reviewed posts that have expired from Kafka.")
    if posts.without_text:
        err.print(f"Left out {posts.without_text:,} reviewed posts whose flags carry no text.")
    if not rows:
        raise UpstanderError(
            "The ledger has no reviewed post with text; check that `upstander monitor` runs, "
            "and give verdicts with `upstander review`."
        )
    out.print(safe_text(f"Wrote {rows:,} reviewed post{'s' * (rows != 1)} to {file}."))
