"""The thread that runs a sync whenever the registry changes or loses a key."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, Counter, Gauge

from upstander.registry.keys import HISTORY, PINS, POLICIES, REVISION, STATE
from upstander.registry.memory import release_freed_memory
from upstander.registry.redis_client import RedisUnavailable, redis_errors
from upstander.registry.store import Registry
from upstander.schemas.errors import safe_reason
from upstander.schemas.settings import Settings
from upstander.streamer.registry_backup.archive import open_archive
from upstander.streamer.registry_backup.status import lost_message
from upstander.streamer.registry_backup.syncing import Sync

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_RETRY_SECONDS = 5.0
_RECHECK_SECONDS = 300.0  # for a loss on Kafka's side, such as a deleted topic


class RegistryKeeper:
    """It never raises: a failure is logged, shown in a metric, and tried again."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._registry = Registry.open(settings) if settings.redis else None
        self._synced: tuple[object, ...] | None = None
        self._recheck_at = 0.0
        self._present: list[str] = []
        self._lost: list[str] = []
        self._failure: str | None = None
        self._restores = Counter(
            "upstander_registry_restores",
            "Times that this process restored what Redis had lost.",
            registry=None,
        )

    def restore(self) -> None:
        """Restore now whatever Redis has lost, as a worker must before it loads its model."""
        if self._registry:
            self._attempt(self._registry, save=False)

    @contextmanager
    def running(self, metrics: CollectorRegistry) -> Iterator[None]:
        """Keep and restore the backup on a thread, if there is a Redis, until the block ends."""
        stop = threading.Event()
        if self._registry:
            metrics.register(self._restores)
            Gauge(
                "upstander_registry_backup_up",
                "1 unless the last attempt to back up or restore the registry failed.",
                registry=metrics,
            ).set_function(lambda: self._failure is None)
            Gauge(
                "upstander_registry_lost",
                "Published models, and the live policy, that are lost and have no backup.",
                registry=metrics,
            ).set_function(lambda: len(self._lost))
            arguments = self._registry, stop
            threading.Thread(
                target=self._keep, args=arguments, name="upstander-backup", daemon=True
            ).start()
        try:
            yield
        finally:
            stop.set()

    def _keep(self, registry: Registry, stop: threading.Event) -> None:
        while not stop.is_set():
            self._attempt(registry, save=True)
            stop.wait(_RETRY_SECONDS if self._failure else _POLL_SECONDS)

    def _attempt(self, registry: Registry, *, save: bool) -> None:
        try:
            seen = _fingerprint(registry, self._present)
        except RedisUnavailable:
            self._synced = None  # others report an outage; it may come back with less
            return
        if seen == self._synced and time.monotonic() < self._recheck_at:
            return
        try:
            self._sync(registry, save=save)
        except Exception as error:
            if (why := safe_reason(error)) != self._failure:
                log.warning("The registry can't be backed up or restored for now. %s", why)
            self._failure, self._synced = why, None
        else:
            if self._failure:
                log.info("The registry's backup works again.")
            self._failure, self._recheck_at = None, time.monotonic() + _RECHECK_SECONDS
            # Not read afresh, or a change or a loss during the sync would be taken as handled.
            self._synced = (*seen[:-1], len(self._present)) if save else None

    def _sync(self, registry: Registry, *, save: bool) -> None:
        with open_archive(self._settings) as archive:
            sync = Sync(registry, archive)
            try:
                sync.run(save=save)
            finally:
                if sync.restored:
                    self._restores.inc()
                    log.warning("Redis had lost some of the registry, and Kafka gave it back.")
        if sync.lost and sync.lost != self._lost:
            log.error("%s", lost_message(sync.lost))
        self._present, self._lost = sync.present, sync.lost
        release_freed_memory()


def _fingerprint(registry: Registry, contents: list[str]) -> tuple[object, ...]:
    """A few small reads, which differ after any change or loss. The last counts the contents."""
    keys = registry.keys
    with redis_errors(), keys.redis.pipeline() as reads:
        reads.mget(keys[REVISION], keys[STATE])  # a 0.1.0 command changes only the state
        reads.exists(keys[HISTORY], keys[POLICIES], keys[PINS])
        for name in contents:
            reads.exists(keys[name])
        changing, lists, *existing = reads.execute()
    return changing, lists, sum(existing)
