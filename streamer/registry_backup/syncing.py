"""One pass that brings Redis and the backup level, in both directions."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from redis.exceptions import LockError

from upstander.registry import recovery
from upstander.registry.keys import bundle_name
from upstander.registry.redis_client import redis_errors
from upstander.registry.store import Registry
from upstander.schemas.errors import UpstanderError
from upstander.schemas.registry import RegistryBackup
from upstander.streamer.registry_backup.archive import Archive, Incomplete

_LOCK_SECONDS = 30  # renewed at each chunk, so this is how long a killed holder delays the others
_WAIT_SECONDS = 300

Item = TypeVar("Item")


class Sync:
    """The steps of `run`:

    1. Merge the saved snapshot into Redis, which is safe for any number of processes at once.
    2. Restore the contents that Redis lacks.
    3. Save the snapshot, then the contents that Kafka lacks, and delete those of removed models.

    A lock in Redis lets one process at a time do the last two.
    """

    def __init__(self, registry: Registry, archive: Archive) -> None:
        self._registry, self._keys, self._archive = registry, registry.keys, archive
        self._lock = registry.keys.redis.lock(registry.keys["backing-up"], _LOCK_SECONDS)
        self.restored = False
        self.present: list[str] = []  # the contents that Redis holds

    def run(self, *, save: bool) -> None:
        self._compare()
        if self._restorable() or (save and self._unsaved()):
            with self._locked():
                self._compare()  # the last holder may have done it all
                self._restore()
                if save:
                    self._save()

    @property
    def lost(self) -> list[str]:
        """The live policy and the models whose contents are neither in Redis nor in Kafka."""
        return recovery.incomplete(self._snapshot, set(self.present))

    def _compare(self) -> None:
        self._backup, self._last_written = self._archive.read()
        self._reconcile()

    def _reconcile(self) -> None:
        self._snapshot, lacked = recovery.reconcile(self._registry, self._backup.snapshot)
        self.restored |= lacked
        self._wanted = recovery.contents_of(self._snapshot)
        self.present = [name for name in self._wanted if self._keys.read("exists", name)]

    def _restorable(self) -> list[str]:
        copies = self._backup.copies
        return [name for name in self._wanted if name in copies and name not in self.present]

    def _unsaved(self) -> bool:
        saved = self._last_written == self._backup and self._backup.snapshot == self._snapshot
        return not saved or self._backup.copies.keys() != set(self.present)

    def _restore(self) -> None:
        if not (names := self._restorable()):
            return
        for name in names:
            copy = self._backup.copies[name]
            try:
                chunks = self._renewing(self._archive.download(name, copy))
                recovery.restore(self._keys, name, chunks, copy.digest)
                self.restored = True
            except Incomplete:
                del self._backup.copies[name]
        self._reconcile()  # which deletes again a model that was removed meanwhile

    def _save(self) -> None:
        copies = self._backup.copies
        # A model is published again to repair it, and its copy may have the same damage.
        for change in self._snapshot.history[len(self._backup.snapshot.history) :]:
            name = bundle_name(str(change.model))
            if change.action == "publish" and name in self.present:
                copies.pop(name, None)
        # Written first, so a loss in mid-upload leaves the new model missing, not an old one live.
        self._write()
        for name in [name for name in self.present if name not in copies]:
            self._upload(name)
        for name in self._renewing(copies.keys() - set(self._wanted)):
            self._archive.delete(name, copies.pop(name))
        self._write()

    def _upload(self, name: str) -> None:
        digest = recovery.digest_in_redis(self._keys, name)
        if not recovery.fits(name, digest):
            self.present.remove(name)
            return
        copy = self._archive.upload(name, self._renewing(recovery.chunks_of(self._keys, name)))
        if copy.digest != digest or not self._keys.read("exists", name):
            raise UpstanderError(f"{self._keys[name]} changed while it was being saved.")
        self._backup.copies[name] = copy

    def _write(self) -> None:
        backup = RegistryBackup(snapshot=self._snapshot, copies=self._backup.copies)
        if backup != self._last_written:
            self._archive.write(backup)
            self._last_written = backup

    def _renewing(self, items: Iterable[Item]) -> Iterator[Item]:
        """It raises if the lock is gone, as it is after a flush."""
        for item in items:
            self._lock.reacquire()
            yield item

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with redis_errors():
            if not self._lock.acquire(blocking_timeout=_WAIT_SECONDS):
                raise UpstanderError("Another process is still saving or restoring the registry.")
            try:
                yield
            except LockError:
                raise UpstanderError("Redis lost data during a backup or a restore.") from None
            finally:
                with suppress(LockError):
                    self._lock.release()
