"""One replay, from the first post to the final figures."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from upstander.cases.figures import current_estimates
from upstander.cases.store import open_database
from upstander.measuring.figures import ConfusionMatrix
from upstander.measuring.summary import Summary
from upstander.measuring.thresholds import ALL
from upstander.schemas.decision import Flag
from upstander.schemas.incident import Incident
from upstander.schemas.post import Post
from upstander.schemas.settings import Settings
from upstander.scoring.classifier import Classifier
from upstander.streamer import cluster
from upstander.streamer.replay.outputs import OutputReader
from upstander.streamer.replay.sandbox import sandbox
from upstander.streamer.replay.sending import Pace, send_all, send_posts
from upstander.streamer.replay.simulated_moderator import SimulatedModerator
from upstander.streamer.worker.messages import decision_id

# The most messages that any stage may be behind. The demo's broker keeps only a few megabytes.
_MAX_LAG = 5_000
_AUDITS_WANTED = 2_000


class ReplaySource(NamedTuple):
    """Each call reads from the start. Every post has an id; `labelled` gives its true classes."""

    rows: int
    posts: Callable[[], Iterable[Post]]
    labelled: Callable[[], Iterable[tuple[Post, Collection[str]]]] | None


@dataclass(frozen=True)
class ReplayResult:
    posts: int
    flags: int
    calls_for_help: int  # among the flags
    dead_letters: int
    incidents: list[Incident]
    estimates: Summary | None
    truth: Mapping[str, ConfusionMatrix]


def replay(
    settings: Settings,
    model: Classifier,
    source: ReplaySource,
    pace: Pace,
    *,
    flooding: bool,
    on_flag: Callable[[Flag], None],
    on_progress: Callable[[int], None],
) -> ReplayResult:
    """Send the posts through a worker and a monitor of our own; then the verdicts, if labelled."""
    if "audit_rate" not in settings.model_fields_set:
        # A file is small beside a week of traffic, and the usual rate would audit next to nothing.
        rate = min(0.5, _AUDITS_WANTED / source.rows)
        settings = settings.model_copy(update={"audit_rate": rate})
    roles = ["worker", "monitor", *["flooding"] * flooding]
    with sandbox(settings, model, roles) as running, cluster.reader(settings) as consumer:
        running.wait_until_ready()
        outputs = OutputReader(
            running, consumer, SimulatedModerator(list(model.thresholds)), on_flag
        )

        def on_pause(sent: int) -> None:
            on_progress(sent)
            outputs.until(lambda: outputs.lag(sent) <= _MAX_LAG)

        posts = send_posts(settings, source.posts(), pace, on_pause)
        on_progress(posts)
        outputs.wait_for_all()
        estimates = None
        if source.labelled:
            _play_verdicts(outputs, source.labelled())
            with open_database(running.settings) as database:
                estimates = current_estimates(database, settled=False).get(ALL)
    incidents = [one for one in outputs.incidents.values() if one.status == "open"]
    moderator = outputs.moderator
    counts = posts, moderator.flags, len(moderator.calls_for_help), outputs.dead_letters
    return ReplayResult(*counts, incidents, estimates, moderator.truth())


def _play_verdicts(outputs: OutputReader, labelled: Iterable[tuple[Post, Collection[str]]]) -> None:
    settings = outputs.running.settings
    labels: Iterator[tuple[str, Collection[str]]] = (
        (decision_id(settings.post_topics[0], str(post.id), post.text).hex(), classes)
        for post, classes in labelled
    )
    verdicts = (one.model_dump_json().encode() for one in outputs.moderator.verdicts(labels))
    with cluster.producer(settings, linger_ms=5, batch_size=256_000) as producer:
        while send_all(producer, settings.topic("verdicts"), islice(verdicts, 4 * _MAX_LAG)):
            outputs.wait_for_all()
