"""One replay, from the first post to the final figures."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from upstander.measuring.figures import Confusion
from upstander.measuring.summary import Summary
from upstander.measuring.thresholds import ALL
from upstander.schemas.decision import Flag
from upstander.schemas.incident import Incident
from upstander.schemas.post import Post
from upstander.schemas.settings import Settings
from upstander.scoring.classifier import Classifier
from upstander.streamer import cluster
from upstander.streamer.monitor.queries import current_estimates
from upstander.streamer.replay.feeding import Pace, feed_posts, send_all
from upstander.streamer.replay.referee import Referee
from upstander.streamer.replay.sandbox import sandbox
from upstander.streamer.replay.watch import Watch
from upstander.streamer.worker.messages import decision_id

# The most messages that any stage may be behind. The demo's broker keeps only a few megabytes.
_HEAD_START = 5_000


class History(NamedTuple):
    """Each call reads from the start. Every post has an id; `labelled` gives its true classes."""

    posts: Callable[[], Iterable[Post]]
    labelled: Callable[[], Iterable[tuple[Post, Collection[str]]]] | None


@dataclass(frozen=True)
class Replayed:
    posts: int
    flags: int
    dead_letters: int
    incidents: list[Incident]
    estimates: Summary | None
    truth: Mapping[str, Confusion]


def replay(
    settings: Settings,
    model: Classifier,
    history: History,
    pace: Pace,
    *,
    flooding: bool,
    on_flag: Callable[[Flag], None],
    on_progress: Callable[[int], None],
) -> Replayed:
    """Send the posts through a worker and a monitor of our own; then the verdicts, if labelled."""
    roles = ["worker", "monitor", *["flooding"] * flooding]
    with sandbox(settings, model, roles) as running, cluster.reader(settings) as consumer:
        watch = Watch(running, consumer, Referee(list(model.thresholds)), on_flag)

        def between(sent: int) -> None:
            on_progress(sent)
            watch.until(lambda: watch.behind(sent) <= _HEAD_START)

        posts = feed_posts(settings, history.posts(), pace, between)
        on_progress(posts)
        watch.settle()
        estimates = None
        if history.labelled:
            _play_verdicts(watch, history.labelled())
            estimates = current_estimates(settings, settled=False).get(ALL)
    incidents = [one for one in watch.incidents.values() if one.status == "open"]
    truth = watch.referee.truth()
    return Replayed(posts, watch.referee.flags, watch.dead_letters, incidents, estimates, truth)


def _play_verdicts(watch: Watch, labelled: Iterable[tuple[Post, Collection[str]]]) -> None:
    settings = watch.running.settings
    labels: Iterator[tuple[str, Collection[str]]] = (
        (decision_id(settings.post_topics[0], str(post.id), post.text).hex(), classes)
        for post, classes in labelled
    )
    verdicts = (one.model_dump_json().encode() for one in watch.referee.verdicts(labels))
    with cluster.producer(settings, linger_ms=5, batch_size=256_000) as producer:
        while send_all(producer, settings.topic("verdicts"), islice(verdicts, 4 * _HEAD_START)):
            watch.settle()
