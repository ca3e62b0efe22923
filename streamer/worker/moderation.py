"""What happens to one batch of messages."""

import asyncio
import logging
import math
import time
from collections.abc import Sequence
from typing import NamedTuple

from upstander.schemas.post import Post
from upstander.schemas.settings import Settings
from upstander.scoring.classifier import Classifier
from upstander.scoring.judgement import Judgement
from upstander.scoring.registry.hot_swap import ActiveModels
from upstander.streamer.batches import Deliver, OutgoingMessage, Record
from upstander.streamer.decoding import NotAPost, decoder
from upstander.streamer.worker.dead_letters import Failure, send_dead_letters
from upstander.streamer.worker.messages import JudgedBatch, flags_and_audits
from upstander.streamer.worker.metrics import WorkerMetrics
from upstander.streamer.worker.pacing import parts_of

log = logging.getLogger(__name__)


class Moderated(NamedTuple):
    failures: list[Failure]  # these became dead letters
    unscored: Sequence[Record]  # the last of the messages, for which there was no time


class _Scored(NamedTuple):
    parts: list[JudgedBatch]
    failures: list[Failure]
    unscored: Sequence[Record] = ()


async def moderate(
    records: Sequence[Record],
    models: ActiveModels,
    settings: Settings,
    deliver: Deliver,
    metrics: WorkerMetrics,
    seconds: float = math.inf,
) -> Moderated:
    """Moderate a batch of messages or, with a second stage, as many as take about `seconds`.

    1. Decode. A tombstone is no post, and is only counted.
    2. Score. A post that makes scoring raise is set aside, and its neighbours go on.
    3. Deliver flags and audits. A post whose output the broker refuses for good is set aside.
    4. Deliver a dead letter for each message that was set aside.
    """
    started = time.perf_counter()
    if models.second_stages:
        # On a thread, so that the event loop goes on serving signals, commits and rebalances.
        scored = await asyncio.to_thread(_score_until, started + seconds, records, models, settings)
    else:
        scored = _score(records, models, settings)
    parts, failures, unscored = scored
    outputs = [output for part in parts for output in flags_and_audits(part, settings)]
    refused = await deliver(outputs)
    failures += _undeliverable(refused)
    if failures:
        await send_dead_letters(failures, settings.topic("dead-letters"), deliver)

    for part in parts:
        metrics.count_scored(part, shadow_expected=models.shadow is not None)
    metrics.count_batch(
        audits=_audits(outputs, settings) - _audits(refused, settings),
        dead_letters=[failure.reason for failure in failures],
        tombstones=sum(one.value is None for one in records[: len(records) - len(unscored)]),
        seconds=time.perf_counter() - started,
    )
    return Moderated(failures, unscored)


def _score(records: Sequence[Record], models: ActiveModels, settings: Settings) -> _Scored:
    failures: list[Failure] = []
    decoded, posts = _decode(records, settings, failures)
    return _Scored(_judge(decoded, posts, models, settings, failures) if posts else [], failures)


def _score_until(
    deadline: float, records: Sequence[Record], models: ActiveModels, settings: Settings
) -> _Scored:
    """Score part after part, and at least one. Messages beyond the last are left as they are."""
    failures: list[Failure] = []
    decoded, posts = _decode(records, settings, failures)
    judged: list[JudgedBatch] = []
    for part in parts_of(posts, models.second_stages):
        if part.start and time.perf_counter() > deadline:
            unscored = records[records.index(decoded[part.start]) :]
            later = set(map(id, unscored))
            return _Scored(
                judged, [one for one in failures if id(one.record) not in later], unscored
            )
        judged += _judge(decoded[part], posts[part], models, settings, failures)
    return _Scored(judged, failures)


def _decode(
    records: Sequence[Record], settings: Settings, failures: list[Failure]
) -> tuple[list[Record], list[Post]]:
    decoded, posts = [], []
    topic = None
    for record in records:
        if record.topic != topic:
            topic, decode = record.topic, decoder(settings.feed_of(record.topic))
        if record.value is not None:
            try:
                posts.append(decode(record.value))
                decoded.append(record)
            except NotAPost as error:
                failures.append(Failure(record, error.reason, error.detail))
    return decoded, posts


def _judge(
    records: list[Record],
    posts: list[Post],
    models: ActiveModels,
    settings: Settings,
    failures: list[Failure],
) -> list[JudgedBatch]:
    """Judge all at once. Where that raises, judge each half, down to the post at fault."""
    try:
        live = _judge_posts(models.live, posts, evidence=True)
        return [
            JudgedBatch.of(records, posts, live, _judge_in_shadow(models.shadow, posts), settings)
        ]
    except Exception as error:
        if len(posts) == 1:
            failures.append(Failure(records[0], "scoring_failed", type(error).__name__))
            return []
        halves = (slice(len(posts) // 2), slice(len(posts) // 2, None))
        return [
            part
            for half in halves
            for part in _judge(records[half], posts[half], models, settings, failures)
        ]


def _judge_in_shadow(shadow: Classifier | None, posts: list[Post]) -> Judgement | None:
    """The shadow model's decisions, or None: its failure must never stop the live model."""
    try:
        return _judge_posts(shadow, posts, evidence=False) if shadow else None
    except Exception as error:
        log.warning("The shadow model raised %s on a batch.", type(error).__name__)
        return None


def _judge_posts(model: Classifier, posts: list[Post], *, evidence: bool) -> Judgement:
    features = [post.features for post in posts] if model.info.columns else None
    return model.judge([post.text for post in posts], features, evidence=evidence)


def _undeliverable(refused: Sequence[OutgoingMessage]) -> list[Failure]:
    """One failure for each post, though both its flag and its audit may have been refused."""
    by_post = {
        id(one.origin): Failure(
            one.origin, "undeliverable", f"{one.topic} refused its {len(one.value):,} bytes"
        )
        for one in refused
        if one.origin
    }
    return list(by_post.values())


def _audits(outputs: Sequence[OutgoingMessage], settings: Settings) -> int:
    topic = settings.topic("audits")
    return sum(output.topic == topic for output in outputs)
