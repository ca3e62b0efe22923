"""What happens to one batch of messages."""

import logging
import time
from collections.abc import Sequence

from upstander.schemas.post import Post
from upstander.schemas.settings import Settings
from upstander.scoring.classifier import Classifier
from upstander.scoring.judgement import Judgement
from upstander.streamer.batches import Deliver, Output, Record
from upstander.streamer.decoding import NotAPost, decoder
from upstander.streamer.worker.burial import Failure, bury
from upstander.streamer.worker.lineup import Lineup
from upstander.streamer.worker.messages import Judged, flags_and_audits
from upstander.streamer.worker.metrics import WorkerMetrics

log = logging.getLogger(__name__)


async def moderate(
    records: Sequence[Record],
    lineup: Lineup,
    settings: Settings,
    deliver: Deliver,
    metrics: WorkerMetrics,
) -> list[Failure]:
    """See each message to its end, and give those that ended as dead letters.

    1. Decode. A tombstone is no post, and is only counted.
    2. Score. A post that makes scoring raise is set aside, and its neighbours go on.
    3. Deliver flags and audits. A post whose output the broker refuses for good is set aside.
    4. Deliver a dead letter for each message that was set aside.
    """
    started = time.perf_counter()
    failures: list[Failure] = []
    readable, posts = _decode(records, settings, failures)
    tombstones = len(records) - len(posts) - len(failures)
    parts = _judge(readable, posts, lineup, failures) if posts else []
    outputs = [output for part in parts for output in flags_and_audits(part, settings)]
    refused = await deliver(outputs)
    failures += _undeliverable(refused)
    if failures:
        await bury(failures, settings.topic("dead-letters"), deliver)

    for part in parts:
        metrics.count_scored(part.live, part.shadow, shadow_expected=lineup.shadow is not None)
    metrics.count_batch(
        audits=_audits(outputs, settings) - _audits(refused, settings),
        dead_letters=[failure.reason for failure in failures],
        tombstones=tombstones,
        seconds=time.perf_counter() - started,
    )
    return failures


def _decode(
    records: Sequence[Record], settings: Settings, failures: list[Failure]
) -> tuple[list[Record], list[Post]]:
    readable, posts = [], []
    topic = None
    for record in records:
        if record.topic != topic:
            topic, decode = record.topic, decoder(settings.feed_of(record.topic))
        if record.value is not None:
            try:
                posts.append(decode(record.value))
                readable.append(record)
            except NotAPost as error:
                failures.append(Failure(record, error.reason, error.detail))
    return readable, posts


def _judge(
    records: list[Record], posts: list[Post], lineup: Lineup, failures: list[Failure]
) -> list[Judged]:
    """Judge all at once. Where that raises, judge each half, down to the post at fault."""
    try:
        live = _opinion(lineup.live, posts, evidence=True)
    except Exception as error:
        if len(posts) == 1:
            failures.append(Failure(records[0], "scoring_failed", type(error).__name__))
            return []
        halves = (slice(len(posts) // 2), slice(len(posts) // 2, None))
        return [
            part for half in halves for part in _judge(records[half], posts[half], lineup, failures)
        ]
    return [Judged(records, posts, live, _shadow_opinion(lineup.shadow, posts))]


def _shadow_opinion(shadow: Classifier | None, posts: list[Post]) -> Judgement | None:
    """A model on trial must never hold up the live one."""
    try:
        return _opinion(shadow, posts, evidence=False) if shadow else None
    except Exception as error:
        log.warning("The shadow model raised %s on a batch.", type(error).__name__)
        return None


def _opinion(model: Classifier, posts: list[Post], *, evidence: bool) -> Judgement:
    features = [post.features for post in posts] if model.info.columns else None
    return model.judge([post.text for post in posts], features, evidence=evidence)


def _undeliverable(refused: Sequence[Output]) -> list[Failure]:
    """One failure for each post, though both its flag and its audit may have been refused."""
    by_post = {
        id(one.origin): Failure(
            one.origin, "undeliverable", f"{one.topic} refused its {len(one.value):,} bytes"
        )
        for one in refused
        if one.origin
    }
    return list(by_post.values())


def _audits(outputs: Sequence[Output], settings: Settings) -> int:
    topic = settings.topic("audits")
    return sum(output.topic == topic for output in outputs)
