"""Handing a file's posts to a replay, and telling how it went. `replay` and `demo` share it."""

import signal
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from pydantic import SecretStr

from upstander.measuring.thresholds import ALL
from upstander.schemas.decision import Flag
from upstander.schemas.errors import UpstanderError
from upstander.schemas.settings import Settings
from upstander.scoring.classifier import Classifier
from upstander.streamer.replay.run import ReplayResult, ReplaySource, replay
from upstander.streamer.replay.sending import Pace
from upstander.streamer.services.embedded import temporary_redis
from upstander.terminal import err, out, safe_text
from upstander.trainer.reading import Layout, PostFile
from upstander.views.error_rates import estimates_table
from upstander.views.incidents import incident_summary
from upstander.views.tables import print_notes

_AUDITS_WANTED = 2_000


def open_posts(file: Path, layout: Layout, model: Classifier, *, labels: bool = True) -> PostFile:
    """With labels where they were named or are plain."""
    card = model.info
    columns = [column.name for column in card.columns]

    def opened(*, labelled: bool) -> PostFile:
        return PostFile(
            file,
            layout,
            labelled=labelled,
            features=columns,
            context=True,
            needs_text=card.reads_text,
        )

    try:
        return opened(labelled=labels)
    except UpstanderError as error:
        if not labels or layout.labels or layout.benign or layout.label_rule:
            raise
        posts = opened(labelled=False)
        err.print(safe_text(f"Going on without labels. {error}"))
        return posts


def source_of(file: PostFile) -> ReplaySource:
    return ReplaySource(
        posts=lambda: (post for batch in file.batches() for post in batch.posts),
        labelled=(
            lambda: (
                row for one in file.batches() for row in zip(one.posts, one.labels, strict=True)
            )
        )
        if file.labels
        else None,
    )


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
    """Replay on settings from `isolated`, with a Redis of our own if none is configured."""
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)  # so that we still tidy up
    if "audit_rate" not in settings.model_fields_set:
        # A file is small beside a week of traffic, and the usual rate would audit next to nothing.
        settings = settings.model_copy(update={"audit_rate": min(0.5, _AUDITS_WANTED / file.rows)})
    with ExitStack() as services:
        if settings.redis is None:
            url, kind = services.enter_context(temporary_redis())
            own = {"redis": SecretStr(url), "redis_password": None, "redis_ca_file": None}
            settings = settings.model_copy(update=own)
            err.print(f"Redis: {kind}, started for this run.")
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


def show_outcome(done: ReplayResult, file: PostFile, *, by_class: bool) -> None:
    print_notes(file.notes)
    out.print(f"\n{done.posts:,} posts, {done.flags:,} flags, {done.dead_letters:,} dead letters.")
    if done.incidents:
        out.print()
        out.print(incident_summary(done.incidents))
    if done.estimates:
        shown = {
            name: one for name, one in done.estimates.estimates.items() if by_class or name == ALL
        }
        title = "Error rates: the live estimates, beside the truth from all labels"
        out.print()
        out.print(
            estimates_table(replace(done.estimates, estimates=shown), done.truth, title),
            soft_wrap=False,
        )
