"""What the senders tell Prometheus. A webhook's label is its name, never its URL."""

from collections.abc import Iterable
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, Counter, Gauge

_EVENT_OUTCOMES = ("delivered", "dropped", "forgotten", "invalid")
_REQUEST_OUTCOMES = ("accepted", "refused", "unavailable")


@dataclass(frozen=True)
class SenderMetrics:
    events: dict[str, Counter]  # by outcome
    requests: dict[str, Counter]
    gaps: Counter
    failing: Gauge
    waiting: Gauge


def sender_metrics(registry: CollectorRegistry, names: Iterable[str]) -> dict[str, SenderMetrics]:
    """Each webhook's series, all at 0."""

    def counter(name: str, meaning: str, *labels: str) -> Counter:
        return Counter(
            f"upstander_webhook_{name}", meaning, ["webhook", *labels], registry=registry
        )

    def gauge(name: str, meaning: str) -> Gauge:
        return Gauge(f"upstander_webhook_{name}", meaning, ["webhook"], registry=registry)

    events = counter("events", "Events that a sender has finished with.", "outcome")
    requests = counter("requests", "Requests to a receiver.", "outcome")
    gaps = counter("gaps", "Times that Kafka had deleted what a sender was to read next.")
    failing = gauge("failing", "1 from a failed request or Kafka error until the next success.")
    waiting = gauge("waiting_events", "Events that were read from Kafka, and not yet delivered.")
    return {
        name: SenderMetrics(
            {outcome: events.labels(name, outcome) for outcome in _EVENT_OUTCOMES},
            {outcome: requests.labels(name, outcome) for outcome in _REQUEST_OUTCOMES},
            gaps.labels(name),
            failing.labels(name),
            waiting.labels(name),
        )
        for name in names
    }
