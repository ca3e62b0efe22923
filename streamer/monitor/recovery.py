"""Rebuilding the monitor's state after Redis has evicted keys."""

import logging
import time

from prometheus_client import CollectorRegistry, Counter
from redis import Redis

from upstander.schemas.settings import Settings
from upstander.streamer.incidents.forgetting import recheck_erasures
from upstander.streamer.monitor.checkpoint import Checkpoint
from upstander.streamer.monitor.evictions import ADVICE

log = logging.getLogger(__name__)

_SHORTEST_PAUSE, _LONGEST_PAUSE = 5, 600  # seconds


class EvictionRecovery:
    """A Redis that stays too small evicts during every rebuild, so the pause between them grows.

    Meanwhile the ledger is reported as down, and the monitor goes on finding the incidents it can.
    """

    def __init__(self, redis: Redis, settings: Settings, metrics: CollectorRegistry) -> None:
        self._redis, self._settings, self._checkpoint = redis, settings, Checkpoint(redis, settings)
        self._pause, self._next_rebuild, self._warned = _SHORTEST_PAUSE, float("-inf"), False
        self._rebuilds = Counter(
            "upstander_eviction_rebuilds",
            "Times that the ledger was started again because Redis had evicted keys.",
            registry=metrics,
        )

    def step(self) -> None:
        """Call this before each batch."""
        if not self._checkpoint.damaged():
            return
        if not self._warned:
            log.error("Redis has evicted keys, so the ledger is down until rebuilt; %s.", ADVICE)
        self._warned = True
        self._checkpoint.mark_damaged()
        # A rebuild that is under way must reach the present, or no new incident would be found.
        if (overdue := time.monotonic() - self._next_rebuild) < 0 or self._checkpoint.rebuilding():
            return
        recheck_erasures(self._redis, self._settings)
        self._checkpoint.start_again()
        self._rebuilds.inc()
        recent = overdue < _LONGEST_PAUSE
        self._pause = min(2 * self._pause, _LONGEST_PAUSE) if recent else _SHORTEST_PAUSE
        self._next_rebuild, self._warned = time.monotonic() + self._pause, False
