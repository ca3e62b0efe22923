"""`upstander export`"""

import csv
import json
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from upstander.commands.options.settings import with_settings
from upstander.schemas.errors import UpstanderError
from upstander.terminal import err, out, safe_text

if TYPE_CHECKING:
    from upstander.schemas.settings import Settings
    from upstander.streamer.review.export import ReviewedPost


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
    from upstander.streamer.review.export import ReviewedPosts

    write = {".jsonl": _write_lines, ".csv": _write_table}.get(file.suffix.lower())
    if write is None:
        raise UpstanderError(f"Can't tell the format of {file}; end its name in .jsonl or .csv.")
    posts = ReviewedPosts(settings)
    try:
        # An earlier export is replaced only by a whole one that has rows.
        with TemporaryDirectory(dir=file.parent, prefix=".export-") as folder:
            draft = Path(folder, file.name)
            with draft.open("w", encoding="utf-8", newline="") as stream:
                rows = write(posts, stream)
            if rows:
                draft.replace(file)
    except OSError as error:
        raise UpstanderError(f"Can't write {file}: {error.strerror}.") from None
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


def _write_lines(posts: Iterable["ReviewedPost"], stream: TextIO) -> int:
    rows = 0
    for post in posts:
        stream.write(json.dumps(asdict(post)) + "\n")
        rows += 1
    return rows


def _write_table(posts: Iterable["ReviewedPost"], stream: TextIO) -> int:
    table, rows = csv.writer(stream), 0
    table.writerow(["id", "text", "classes", "sample_weight"])
    for post in posts:
        classes = json.dumps(post.classes)
        table.writerow(
            [_escape_formula(post.id), _escape_formula(post.text), classes, post.sample_weight]
        )
        rows += 1
    return rows


def _escape_formula(cell: str) -> str:
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
