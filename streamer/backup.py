"""The registry's backup in Kafka, which each worker and monitor keeps and restores."""

import gzip
import hashlib
import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from typing import Any

from kafka import KafkaProducer
from prometheus_client import CollectorRegistry, Counter, Gauge

from upstander.registry.backup import Sync, lost_message, merge
from upstander.registry.keys import HISTORY, PINS, POLICIES, REVISION, STATE, Keys
from upstander.registry.redis_client import RedisUnavailable, redis_errors
from upstander.registry.store import Registry
from upstander.schemas.errors import UpstanderError, safe_reason
from upstander.schemas.records import Partition
from upstander.schemas.registry import BackupCopy, RegistryBackup
from upstander.schemas.settings import Settings
from upstander.scoring.memory import release_freed_memory
from upstander.streamer import cluster
from upstander.streamer.threads import Threads
from upstander.streamer.topics import create_topics

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_RETRY_SECONDS = 5.0
_RECHECK_SECONDS = 300.0  # for a loss on Kafka's side, such as a deleted topic
# A process that stalled may write an old snapshot after a newer one, so the last few are merged.
_SNAPSHOTS_READ = 4
_FETCH_BYTES = 1_000_000


class KafkaArchive:
    """Two compacted topics: one for the latest snapshot, and one for the chunks of contents."""

    def __init__(self, settings: Settings, clients: ExitStack) -> None:
        self._settings, self._clients = settings, clients
        self._snapshots = Partition(settings.topic("registry"), 0)
        self._files = Partition(settings.topic("registry-files"), 0)
        self._reader = clients.enter_context(cluster.reader(settings, fetch_max_bytes=_FETCH_BYTES))

    def read(self) -> tuple[RegistryBackup, RegistryBackup]:
        """The backup, and its last message. They differ where it must be written again."""
        backup = last = RegistryBackup()
        latest = {self._snapshots: self._held(self._snapshots)[-_SNAPSHOTS_READ:]}
        for record in cluster.read(self._reader, latest):
            try:
                last = RegistryBackup.model_validate_json(gzip.decompress(record.value or b""))
            except (ValueError, OSError, EOFError):
                raise UpstanderError(
                    f"{self._snapshots.topic} holds a message that this release can't read; "
                    "upgrade, or delete that topic so that it is written again."
                ) from None
            backup = RegistryBackup(snapshot=merge(backup.snapshot, last.snapshot))
        held = self._held(self._files)
        backup.copies = {name: copy for name, copy in last.copies.items() if copy.offset in held}
        return backup, last

    def write(self, backup: RegistryBackup) -> None:
        message = backup.model_dump_json().encode()
        self._send(self._snapshots, "registry", gzip.compress(message, compresslevel=1))

    def upload(self, name: str, chunks: Iterable[bytes]) -> BackupCopy:
        digest, offsets = hashlib.sha256(), []
        for number, chunk in enumerate(chunks):
            digest.update(chunk)
            offsets.append(self._send(self._files, f"{name}/{number}", chunk))
        return BackupCopy(digest=digest.hexdigest(), chunks=len(offsets), offset=offsets[0])

    def download(self, name: str, copy: BackupCopy) -> Iterator[tuple[int, bytes]]:
        """Each chunk with its number. Compaction keeps the last of two uploads, in any order."""
        wanted = {f"{name}/{number}".encode(): number for number in range(copy.chunks)}
        onwards = range(copy.offset, self._held(self._files).stop)
        record: Any  # kafka-python's, which has its key
        for record in cluster.read(self._reader, {self._files: onwards}):
            if record.key in wanted and record.value is not None:
                yield wanted.pop(record.key), record.value
                if not wanted:
                    return

    def delete(self, name: str, copy: BackupCopy) -> None:
        for number in range(copy.chunks):
            self._send(self._files, f"{name}/{number}", None)

    def _held(self, partition: Partition) -> range:
        return cluster.extents(self._reader, [partition.topic]).get(partition, range(0))

    def _send(self, to: Partition, key: str, value: bytes | None) -> int:
        """Send a message, wait for the broker, and give its offset."""
        return int(self._producer.send(to.topic, value, key.encode(), partition=0).get().offset)

    @cached_property
    def _producer(self) -> KafkaProducer:
        create_topics(self._settings, [self._snapshots.topic, self._files.topic])
        return self._clients.enter_context(cluster.producer(self._settings))


@contextmanager
def open_archive(settings: Settings) -> Iterator[KafkaArchive]:
    with ExitStack() as clients:
        yield KafkaArchive(settings, clients)


class RegistryKeeper:
    """Runs a `Sync` whenever the registry changes or loses a key. With no Redis it does nothing."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._synced: tuple[object, ...] | None = None  # the registry's fingerprint
        self._recheck_at = 0.0
        self._present: list[str] = []
        self._lost: list[str] = []
        self._restores = Counter(
            "upstander_registry_restores",
            "Times that this process restored what Redis had lost.",
            registry=None,
        )

    def restore(self) -> None:
        """Restore now whatever Redis has lost, as a worker must before it loads its model."""
        try:
            if self._settings.redis:
                self._sync(Registry.open(self._settings), save=False)
        except RedisUnavailable:
            pass  # loading the model reports it
        except Exception as error:
            log.warning("The registry can't be restored for now. %s", safe_reason(error))

    @contextmanager
    def running(self, metrics: CollectorRegistry) -> Iterator[None]:
        """Save and restore on a thread, until the block ends."""
        with Threads() as threads:
            if self._settings.redis:
                metrics.register(self._restores)
                gauge = partial(Gauge, namespace="upstander_registry", registry=metrics)
                up = gauge("backup_up", "1 unless the last attempt to back up or restore failed.")
                up.set(1)
                lost = gauge("lost", "Models, and the live policy, that are lost with no backup.")
                lost.set_function(lambda: len(self._lost))
                job = partial(self._sync_if_changed, Registry.open(self._settings), up)
                name = "Backing up or restoring the registry"
                threads.repeat(name, job, _POLL_SECONDS, _RETRY_SECONDS, lambda _: up.set(0))
            yield

    def _sync_if_changed(self, registry: Registry, up: Gauge) -> None:
        synced, self._synced = self._synced, None  # after a failure, Redis may hold less
        try:
            seen = _fingerprint(registry.keys, self._present)
        except RedisUnavailable:
            return  # others report an outage
        if seen != synced or time.monotonic() > self._recheck_at:
            self._sync(registry, save=True)
            self._recheck_at = time.monotonic() + _RECHECK_SECONDS
            up.set(1)
        # Not read afresh, or a change or a loss during the sync would be taken as handled.
        self._synced = (*seen[:-1], len(self._present))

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


def _fingerprint(keys: Keys, contents: list[str]) -> tuple[object, ...]:
    """A few small reads, which differ after any change or loss. The last counts the contents."""
    with redis_errors():
        return (
            keys.redis.get(keys[REVISION]),
            keys.redis.exists(keys[STATE], keys[HISTORY], keys[POLICIES], keys[PINS]),
            keys.redis.exists(*(keys[name] for name in contents)) if contents else 0,
        )
