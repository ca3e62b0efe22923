"""What happens to one batch of messages."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from upstander.registry.hot_swap import ActiveModels
from upstander.schemas.post import Post
from upstander.schemas.records import Record
from upstander.schemas.settings import Settings
from upstander.scoring.classifier import Classifier
from upstander.scoring.results import Judgement
from upstander.streamer.batches import Deliver, OutgoingMessage
from upstander.streamer.decoding import Decoded, Failure, decode_when_possible
from upstander.streamer.worker.dead_letters import send_dead_letters
from upstander.streamer.worker.messages import JudgedBatch, flags_and_audits
from upstander.streamer.worker.metrics import WorkerMetrics
from upstander.streamer.worker.pacing import parts_of

log = logging.getLogger(__name__)


class Moderated(NamedTuple):
    failures: list[Failure]  # these became dead letters
    unscored: Sequence[Record]  # the last of the messages, for which there was no time


async def moderate(
    records: Sequence[Record],
    models: ActiveModels,
    settings: Settings,
    deliver: Deliver,
    metrics: WorkerMetrics,
    seconds: float = math.inf,
    on_all_scored: Callable[[], None] = lambda: None,
) -> Moderated:
    """Moderate a batch of messages or, with a second stage, as many as take about `seconds`.

    1. Decode. Tombstones, and events that the feed passes over, are only counted.
    2. Score. A post that makes scoring raise is set aside, and its neighbours go on.
    3. Deliver flags and audits. A post whose output the broker refuses for good is set aside.
       If no message was left unscored, `on_all_scored` is called first.
    4. Deliver a dead letter for each message that was set aside.
    """
    started = time.perf_counter()
    decoded = await decode_when_possible(
        records, settings, metrics.feeds.schema_registry_retries.inc
    )
    failures: list[Failure] = []
    if models.second_stages:
        # On a thread, so that the event loop goes on serving signals, commits and rebalances.
        parts, first_unscored = await asyncio.to_thread(
            _judge_until, time.perf_counter() + seconds, decoded, models, settings, failures
        )
        unscored = records[records.index(first_unscored) :] if first_unscored else ()
    else:
        parts, unscored = _judge(decoded.records, decoded.posts, models, settings, failures), ()
    if not unscored:
        on_all_scored()
    decoded = decoded.without(unscored)
    outputs = [output for part in parts for output in flags_and_audits(part, settings)]
    if refused := await deliver(outputs):
        refused = await deliver(_without_extras(refused, parts, settings))
    if failures := decoded.failures + failures + _undeliverable(refused):
        await send_dead_letters(failures, settings, deliver)

    metrics.feeds.count(decoded)
    for part in parts:
        metrics.count_scored(part, shadow_expected=models.shadow is not None)
    metrics.count_batch(
        audits=_audits(outputs, settings) - _audits(refused, settings),
        dead_letters=[failure.reason for failure in failures],
        tombstones=len(records) - len(unscored) - decoded.count,
        seconds=time.perf_counter() - started,
    )
    return Moderated(failures, unscored)


def _judge_until(
    deadline: float,
    decoded: Decoded,
    models: ActiveModels,
    settings: Settings,
    failures: list[Failure],
) -> tuple[list[JudgedBatch], Record | None]:
    """Judge part after part, and at least one. Also give the first message that had no time."""
    judged: list[JudgedBatch] = []
    for part in parts_of(decoded.posts, models.second_stages):
        if part.start and time.perf_counter() > deadline:
            return judged, decoded.records[part.start]
        judged += _judge(decoded.records[part], decoded.posts[part], models, settings, failures)
    return judged, None


def _judge(
    records: list[Record],
    posts: list[Post],
    models: ActiveModels,
    settings: Settings,
    failures: list[Failure],
) -> list[JudgedBatch]:
    """Judge all at once. Where that raises, judge each half, down to the post at fault."""
    if not posts:
        return []
    try:
        live = models.live.judge(posts)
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
        return shadow.judge(posts, evidence=False) if shadow else None
    except Exception as error:
        log.warning("The shadow model raised %s on a batch.", type(error).__name__)
        return None


def _without_extras(
    refused: Sequence[OutgoingMessage], parts: Sequence[JudgedBatch], settings: Settings
) -> list[OutgoingMessage]:
    """These flags and audits without the optional parts that can make them too large."""
    for topic in {output.topic for output in refused}:
        log.warning("%s refused a message; trying it without its optional parts.", topic)
    wanted = {(output.topic, id(output.origin)) for output in refused}
    return [
        output
        for part in parts
        for output in flags_and_audits(part, settings, extras=False)
        if (output.topic, id(output.origin)) in wanted
    ]


def _undeliverable(refused: Sequence[OutgoingMessage]) -> list[Failure]:
    """One failure for each post, though both its flag and its audit may have been refused."""
    by_post = {
        id(output.origin): Failure(
            output.origin,
            "undeliverable",
            f"{output.topic} refused its {len(output.value):,} bytes",
        )
        for output in refused
        if output.origin
    }
    return list(by_post.values())


def _audits(outputs: Sequence[OutgoingMessage], settings: Settings) -> int:
    topic = settings.topic("audits")
    return sum(output.topic == topic for output in outputs)
