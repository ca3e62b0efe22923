"""What a monitor tells Prometheus. Every monitor reads one ledger, so all give the same figures."""

import logging
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict

from prometheus_client import CollectorRegistry, Counter, Gauge, Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from upstander.measuring.bands import BandSums
from upstander.measuring.joining import BandKey
from upstander.measuring.settling import Refusal
from upstander.measuring.summary import Summary, summarise
from upstander.measuring.thresholds import ALL
from upstander.registry.redis_client import RedisUnavailable, redis_errors
from upstander.schemas.settings import Settings
from upstander.streamer.monitor.checkpoint import Checkpoint
from upstander.streamer.monitor.ledger import Ledger
from upstander.streamer.monitor.messages import TOPICS, MonitorMessages

log = logging.getLogger(__name__)

_FIGURES = {
    "false_alarm_rate": "Flagged harmless posts, as a share of all harmless posts.",
    "recall": "Flagged abusive posts, as a share of all abusive posts.",
    "precision": "Abusive posts, as a share of those flagged.",
    "overturn_rate": "Harmless posts, as a share of those flagged.",
    "prevalence": "Abusive posts, as a share of all posts.",
}
_COUNTS = {
    "flags": "Flags in the settled window.",
    "audits": "Audits in the settled window.",
    "verdicts": "Flags and audits in the settled window that have a verdict.",
    "audit_verdicts": "Audits in the settled window that have a verdict.",
}
_REFRESH_CPU_SHARE = 0.03


class MonitorMetrics(Collector):
    def __init__(self, settings: Settings, ledger: Ledger, checkpoint: Checkpoint) -> None:
        self.registry = CollectorRegistry()
        self._prefix, self._ledger, self._checkpoint = settings.prefix, ledger, checkpoint
        self._summaries: Mapping[str, Summary] = {}
        self._totals: Mapping[BandKey, BandSums] = {}

        def gauge(name: str, meaning: str) -> Gauge:
            return Gauge(f"upstander_{name}", meaning, registry=self.registry)

        def counter(name: str, meaning: str) -> Counter:
            return Counter(f"upstander_{name}", meaning, ["topic"], registry=self.registry)

        self._up = gauge("ledger_up", "1 while Redis takes writes and has evicted no key.")
        self._rebuilding = gauge("ledger_rebuilding", "1 while lost state is read from Kafka.")
        self._refreshed = gauge("estimates_timestamp_seconds", "When they were last worked out.")
        gauge("false_alarm_target", "The rate that alerts.").set(settings.false_alarm_target)
        self._read = counter("monitor_messages", "Valid messages read, with any repeats.")
        self._invalid = counter("monitor_invalid_messages", "Messages that were skipped.")
        for topic in TOPICS:
            self._read.labels(topic)
            self._invalid.labels(topic)
        self._refused = Gauge(
            "upstander_refused_verdicts",
            "Verdicts given in the window that settle no decision.",
            ["reason"],
            registry=self.registry,
        )
        for reason in Refusal:
            self._refused.labels(reason)
        self.registry.register(self)

    def count(self, messages: MonitorMessages) -> None:
        for topic in TOPICS:
            self._read.labels(topic).inc(len(getattr(messages, topic)))
        for record in messages.invalid:
            self._invalid.labels(record.topic.removeprefix(f"{self._prefix}.")).inc()

    def refresh(self) -> None:
        """Recompute the estimates. While the ledger is down or rebuilding, the last ones stay."""
        try:
            with redis_errors():
                self._checkpoint.check_writable()
                was_rebuilding = self._checkpoint.rebuilding()
                totals = self._ledger.totals(self._ledger.window())
                refusals = self._ledger.refusals()
                damaged = self._checkpoint.damaged()
                rebuilding = was_rebuilding or self._checkpoint.rebuilding()
        except RedisUnavailable:
            self._up.set(0)
            return
        self._rebuilding.set(rebuilding)
        self._up.set(not damaged)
        if not (damaged or rebuilding):
            if totals != self._totals:
                self._summaries, self._totals = summarise(totals), totals
            for reason, count in refusals.items():
                self._refused.labels(reason).set(count)
            self._refreshed.set_to_current_time()

    @contextmanager
    def refreshing(self) -> Iterator[None]:
        """Refresh on a thread, so that a scrape waits for nothing."""
        stop = threading.Event()

        def run() -> None:
            pause = 0.0
            while not stop.wait(pause):
                started = time.thread_time()
                try:
                    self.refresh()
                except Exception as error:
                    log.error("Can't work out the estimates (%s).", type(error).__name__)
                pause = min(max((time.thread_time() - started) / _REFRESH_CPU_SHARE, 1), 60)

        threading.Thread(target=run, daemon=True).start()
        try:
            yield
        finally:
            stop.set()

    def collect(self) -> Iterator[Metric]:
        summaries = self._summaries
        models = {model: one for model, one in summaries.items() if model != ALL}
        for name, meaning in _COUNTS.items():
            counts = GaugeMetricFamily(f"upstander_window_{name}", meaning, labels=["model"])
            for model, summary in models.items():
                counts.add_metric([model], getattr(summary.counts, name))
            yield counts
        for figure, meaning in _FIGURES.items():
            yield _estimates(figure, meaning, summaries if len(models) > 1 else models)


def _estimates(figure: str, meaning: str, summaries: Mapping[str, Summary]) -> Metric:
    family = GaugeMetricFamily(f"upstander_{figure}", meaning, labels=["class", "bound", "model"])
    for model, summary in summaries.items():
        for name, estimates in summary.estimates.items():
            if interval := estimates.get(figure):
                for bound, value in asdict(interval).items():
                    family.add_metric([name, bound, model], value)
    return family
