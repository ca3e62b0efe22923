"""Connects the file reader to a replay, for `replay` and `demo`."""

import signal
from collections.abc import Callable, Iterator
from pathlib import Path

from upstander.schemas.decision import Flag
from upstander.schemas.post import Post
from upstander.schemas.settings import Settings
from upstander.scoring.classifier import Classifier
from upstander.streamer.replay.run import ReplayResult, ReplaySource, replay
from upstander.streamer.replay.sending import Pace
from upstander.terminal import err, safe_text
from upstander.trainer.reading import Layout, PostFile


def open_posts(file: Path, layout: Layout, model: Classifier, *, labels: bool = True) -> PostFile:
    """Open the file, with its labels if it has any."""
    labelled = None if labels else False
    return PostFile.for_model(file, layout, model.info, labelled=labelled, context=True)


def source_of(file: PostFile) -> ReplaySource:
    def posts() -> Iterator[Post]:
        for batch in file.batches():
            yield from batch.posts

    def labelled() -> Iterator[tuple[Post, tuple[str, ...]]]:
        for batch in file.batches():
            yield from zip(batch.posts, batch.labels, strict=True)

    return ReplaySource(file.rows, posts, labelled if file.labels else None)


def interrupt_on_hangup_or_termination() -> None:
    """So that the clean-up still runs."""
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)


def replay_file(
    settings: Settings,
    model: Classifier,
    file: PostFile,
    pace: Pace,
    *,
    flooding: bool,
    on_flag: Callable[[Flag], None] = lambda _: None,
    on_progress: Callable[[int], None] = lambda _: None,
) -> ReplayResult:
    """Replay on settings from `isolated`."""
    interrupt_on_hangup_or_termination()
    err.print(safe_text(f"Starting a worker and a monitor under the prefix {settings.prefix}."))
    return replay(
        settings,
        model,
        source_of(file),
        pace,
        flooding=flooding,
        on_flag=on_flag,
        on_progress=on_progress,
    )
