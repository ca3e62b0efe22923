"""What `upstander doctor` checks. Nothing here writes to Kafka or Redis."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal, NamedTuple

from upstander.schemas.errors import UpstanderError
from upstander.schemas.settings import Settings
from upstander.scoring.registry.loading import load_model
from upstander.scoring.registry.store import Registry
from upstander.streamer import cluster
from upstander.streamer.decoding import NotAPost, decoder
from upstander.streamer.topics import missing_topics, our_topics, require_post_topics

_LATEST = 50  # messages from each partition
_PARTS = ("id", "author", "target", "thread", "created_at", "features")


class CheckResult(NamedTuple):
    status: Literal["ok", "note", "fail"]
    subject: str
    detail: str


def run_checks(settings: Settings, model: str | None) -> Iterator[CheckResult]:
    """Run each check in turn, skipping those that need a service that is down."""
    yield (broker := _attempt("broker", partial(_broker, settings)))
    if broker.status == "ok":
        yield _attempt("topics", partial(_topics, settings))
        for topic in settings.post_topics:
            yield _attempt("feed", partial(_feed, settings, topic))
    yield (redis := _attempt("redis", partial(_redis, settings)))
    if redis.status != "fail" or model:
        yield _attempt("model", partial(_model, settings, model))


class _Note(Exception):
    """Raised by a check to report something that is not a failure."""


def _attempt(subject: str, check: Callable[[], str]) -> CheckResult:
    try:
        return CheckResult("ok", subject, check())
    except _Note as note:
        return CheckResult("note", subject, str(note))
    except UpstanderError as error:
        return CheckResult("fail", subject, str(error))


def _broker(settings: Settings) -> str:
    with cluster.admin(settings) as admin:
        count = len(admin.describe_cluster()["brokers"])
    security = "TLS" if settings.uses_kafka_tls else "plain text"
    sasl = f", as {settings.kafka_username} by {settings.kafka_sasl}" * bool(settings.kafka_sasl)
    return f"Reached a cluster of {count} over {security}{sasl}."


def _topics(settings: Settings) -> str:
    require_post_topics(settings)
    if missing := missing_topics(settings, our_topics(settings)):
        raise UpstanderError(f"Kafka lacks {', '.join(missing)}; run `upstander topics create`.")
    return "The post topics and all of ours exist."


def _feed(settings: Settings, topic: str) -> str:
    """Try the mapping on the topic's latest messages."""
    decode, posts = decoder(settings.feed_of(topic)), 0
    found: Counter[str] = Counter()
    faults: Counter[str] = Counter()
    with cluster.reader(settings) as consumer:
        held = cluster.extents(consumer, [topic])
        for record in cluster.read(consumer, {one: span[-_LATEST:] for one, span in held.items()}):
            if record.value is not None:
                try:
                    post = decode(record.value)
                except NotAPost as fault:
                    faults[fault.detail] += 1
                else:
                    posts += 1
                    found.update(part for part in _PARTS if getattr(post, part) is not None)
    if not posts and not faults:
        raise _Note(f"{topic} has no messages to try the mapping on.")
    summary = f"{posts} of {topic}'s latest {posts + faults.total()} messages are posts"
    summary += "".join(f"; {count} with {part}" for part, count in found.most_common())
    if not faults:
        return f"{summary}."
    advice = (
        f"{summary}. The usual fault is “{faults.most_common(1)[0][0]}”; see the feed settings."
    )
    raise UpstanderError(advice) if faults.total() >= posts else _Note(advice)


def _redis(settings: Settings) -> str:
    if settings.redis is None:
        raise _Note("None is configured, so there is no registry and no monitor.")
    return f"Reached it. Published models: {len(Registry.open(settings).state().models)}."


def _model(settings: Settings, model: str | None) -> str:
    classifier = load_model(settings, model)
    if not classifier.thresholds:
        raise UpstanderError("Every class is off; see `upstander models thresholds`.")
    name = classifier.info.name
    return f"{name} ({classifier.version}) loads, and flags {', '.join(classifier.thresholds)}."
