"""The backup's two compacted topics: one for the latest snapshot, and one for chunks of files."""

import gzip
import hashlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any

from kafka import KafkaProducer

from upstander.registry.changes import merge
from upstander.schemas.errors import UpstanderError
from upstander.schemas.records import Partition
from upstander.schemas.registry import BackupCopy, RegistryBackup
from upstander.schemas.settings import Settings
from upstander.streamer import cluster
from upstander.streamer.topics import create_topics

# A process that stalled may write an old snapshot after a newer one, so the last few are merged.
_SNAPSHOTS_READ = 4
_FETCH_BYTES = 1_000_000


class Incomplete(Exception):
    """Kafka lacks some of a copy's chunks."""


class Archive:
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
        raise Incomplete

    def delete(self, name: str, copy: BackupCopy) -> None:
        for number in range(copy.chunks):
            self._send(self._files, f"{name}/{number}", None)

    def _held(self, partition: Partition) -> range:
        return cluster.extents(self._reader, [partition.topic]).get(partition, range(0))

    def _send(self, to: Partition, key: str, value: bytes | None) -> int:
        """Give the message's offset. Waiting for each keeps only one chunk in memory."""
        return int(self._producer.send(to.topic, value, key.encode(), partition=0).get().offset)

    @cached_property
    def _producer(self) -> KafkaProducer:
        create_topics(self._settings, [self._snapshots.topic, self._files.topic])
        return self._clients.enter_context(cluster.producer(self._settings))


@contextmanager
def open_archive(settings: Settings) -> Iterator[Archive]:
    with ExitStack() as clients:
        yield Archive(settings, clients)
