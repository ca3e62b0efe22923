"""Keeping Redis and the registry's backup equal, in both directions.

The backup is a snapshot of the state and the histories, with a copy of each content that it
names. A content is a file, or a bundle's hash as a zip, and is copied in numbered chunks.
"""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Literal, Protocol, TypeVar
from zipfile import ZipFile, ZipInfo

from redis.client import Pipeline
from redis.exceptions import LockError

from upstander.registry.keys import (
    HISTORY,
    PINS,
    POLICIES,
    STATE,
    Keys,
    bundle_name,
    digest_of,
    file_name,
)
from upstander.registry.redis_client import redis_errors
from upstander.registry.store import Registry, apply_change, large_files
from upstander.schemas.errors import UpstanderError
from upstander.schemas.registry import (
    BackupCopy,
    RegistryBackup,
    RegistryChange,
    RegistrySnapshot,
    RegistryState,
)

_CHUNK_BYTES = 262_144
_LOCK_SECONDS = 30  # renewed at each chunk, so this is how long a killed holder delays the others
_WAIT_SECONDS = 300

Item = TypeVar("Item")


class Archive(Protocol):
    """Where the backup is kept. `streamer.backup.KafkaArchive` is the real one."""

    def read(self) -> tuple[RegistryBackup, RegistryBackup]: ...
    def write(self, backup: RegistryBackup) -> None: ...
    def upload(self, name: str, chunks: Iterable[bytes]) -> BackupCopy: ...
    def download(self, name: str, copy: BackupCopy) -> Iterator[tuple[int, bytes]]: ...
    def delete(self, name: str, copy: BackupCopy) -> None: ...


class Sync:
    """One pass in both directions. The steps of `run`:

    1. Merge the saved snapshot into Redis, which is safe for any number of processes at once.
    2. Restore the contents that Redis lacks.
    3. Save the snapshot, then the contents that have no copy, and delete those of removed models.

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
        """The live policy and the models whose contents are neither in Redis nor in the backup."""
        return _incomplete(self._snapshot, set(self.present))

    def _compare(self) -> None:
        self._backup, self._last_written = self._archive.read()
        self._reconcile()

    def _reconcile(self) -> None:
        self._snapshot, lacked = self._keys.transact(self._merge_into_redis)
        self.restored |= lacked
        self._wanted = _contents_of(self._snapshot)
        self.present = [name for name in self._wanted if self._keys.read("exists", name)]

    def _merge_into_redis(self, transaction: Pipeline) -> tuple[RegistrySnapshot, bool]:
        """Queue the writes. Give the merged snapshot, and whether Redis lacked any of it."""
        saved, found = self._backup.snapshot, snapshot_of(self._registry)
        merged = merge(saved, found)
        for name in {*_contents_of(saved), *_contents_of(found)} - {*_contents_of(merged)}:
            if self._keys.read("exists", name):  # a stale replica still has a removed model
                transaction.delete(self._keys[name])
        if lacked := _lacks(found, merged):
            _write_snapshot(self._keys, transaction, merged)
        return merged, lacked

    def _restorable(self) -> list[str]:
        copies = self._backup.copies
        return [name for name in self._wanted if name in copies and name not in self.present]

    def _unsaved(self) -> bool:
        saved = self._last_written == self._backup and self._backup.snapshot == self._snapshot
        return not saved or self._backup.copies.keys() != set(self.present)

    def _restore(self) -> None:
        for name in self._restorable():
            copy = self._backup.copies[name]
            chunks = self._renewing_lock(self._archive.download(name, copy))
            content = b"".join(chunk for _, chunk in sorted(chunks))
            if digest_of(content) == copy.digest:
                _write_content(self._keys, name, content)
                self.restored = True
            else:  # some of its chunks are gone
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
        self._write_backup()
        for name in [name for name in self.present if name not in copies]:
            content = _read_content(self._keys, name)
            if _is_bundle(name) or name == file_name(digest_of(content)):
                starts = self._renewing_lock(range(0, len(content), _CHUNK_BYTES))
                chunks = (content[start : start + _CHUNK_BYTES] for start in starts)
                copies[name] = self._archive.upload(name, chunks)
            else:  # the file is damaged
                self.present.remove(name)
        for name in self._renewing_lock(copies.keys() - set(self._wanted)):
            self._archive.delete(name, copies.pop(name))
        self._write_backup()

    def _write_backup(self) -> None:
        backup = RegistryBackup(snapshot=self._snapshot, copies=self._backup.copies)
        if backup != self._last_written:
            self._archive.write(backup)
            self._last_written = backup

    def _renewing_lock(self, items: Iterable[Item]) -> Iterator[Item]:
        """Renew the lock before each item. That raises if it is gone, as it is after a flush."""
        for item in items:
            self._lock.reacquire()
            yield item

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with redis_errors(self._keys.redis):
            if not self._lock.acquire(blocking_timeout=_WAIT_SECONDS):
                raise UpstanderError("Another process is still saving or restoring the registry.")
            try:
                yield
            except LockError:
                raise UpstanderError("Redis lost data during a backup or a restore.") from None
            finally:
                with suppress(LockError):
                    self._lock.release()


def check_backup(registry: Registry, archive: Archive) -> tuple[Literal["ok", "note", "fail"], str]:
    """Say how the backup and Redis differ, and write to neither."""
    backup, _ = archive.read()
    found = snapshot_of(registry)
    merged = merge(backup.snapshot, found)
    contents = set(_contents_of(merged))
    present = {name for name in contents if registry.keys.read("exists", name)}
    if lost := _incomplete(merged, present | backup.copies.keys()):
        return "fail", lost_message(lost)
    if _lacks(found, merged) or (contents - present) & backup.copies.keys():
        return "fail", "Redis has lost some of the registry; start a worker or the monitor."
    if merged != backup.snapshot or present - backup.copies.keys():
        return "note", "Kafka lacks the latest changes; a running worker or monitor saves them."
    return "ok", "Kafka has a copy of all that the registry holds."


def lost_message(lost: list[str]) -> str:
    return (
        f"Redis has lost {', '.join(lost)}, and Kafka has no copy; publish or remove each such "
        "model, and set such a policy again."
    )


def snapshot_of(registry: Registry) -> RegistrySnapshot:
    state = registry.stored_state()
    versions = state.models if state else ()
    files = {version: large_files(registry.keys, version) for version in versions}
    return RegistrySnapshot(
        state=state,
        history=registry.history(),
        policies=registry.policies.history(),
        pins=registry.pins.stored(),
        large_files={version: digests for version, digests in files.items() if digests},
    )


def merge(saved: RegistrySnapshot, found: RegistrySnapshot) -> RegistrySnapshot:
    """A registry with the changes of both. Merging either into the result changes nothing more.

    So any number of processes may restore at once, a change made after a loss is kept, and an old
    copy can't undo a removal.
    """
    state, history = _merge_models(saved, found)
    policies = {(change.at, change.by): change for change in [*saved.policies, *found.policies]}
    pins = sorted([*saved.pins.items(), *found.pins.items()], key=lambda item: item[1].at)
    large_files = saved.large_files | found.large_files
    return RegistrySnapshot(
        state=state,
        history=history,
        policies=[policies[key] for key in sorted(policies)],
        pins=dict(pins),
        large_files={
            version: digests
            for version, digests in large_files.items()
            if state and version in state.models
        },
    )


def _merge_models(
    saved: RegistrySnapshot, found: RegistrySnapshot
) -> tuple[RegistryState | None, list[RegistryChange]]:
    lost, new = _absent(saved.history, found.history), _absent(found.history, saved.history)
    if saved.state is None:
        return found.state, [*lost, *found.history]
    if found.state and not lost and not any(change.on_empty for change in new):
        return found.state, found.history
    # They have parted, so the later changes are made again on the copy with the earlier ones.
    first, second, later = saved, found, new
    if found.state and lost and new and new[0].at < lost[0].at:
        first, second, later = found, saved, lost
    state = (first.state or saved.state).model_copy(deep=True)
    entries = second.state.model_copy(deep=True).models if second.state else {}
    for change in later:
        apply_change(state, change, entries.get(change.model or ""))
    return state, [*first.history, *later]


def _absent(
    changes: Sequence[RegistryChange], others: Sequence[RegistryChange]
) -> list[RegistryChange]:
    known = {change.model_dump_json() for change in others}
    return [change for change in changes if change.model_dump_json() not in known]


def _lacks(found: RegistrySnapshot, merged: RegistrySnapshot) -> bool:
    """Whether a merge added anything. Lists of large files come back with their bundles."""
    return merged.model_copy(update={"large_files": found.large_files}) != found


def _write_snapshot(keys: Keys, transaction: Pipeline, snapshot: RegistrySnapshot) -> None:
    if snapshot.state:
        transaction.set(keys[STATE], snapshot.state.model_dump_json())
    for name, changes in ((HISTORY, snapshot.history), (POLICIES, snapshot.policies)):
        transaction.delete(keys[name])
        for change in changes:
            transaction.rpush(keys[name], change.model_dump_json())
    for name, pin in snapshot.pins.items():
        transaction.hset(keys[PINS], name, pin.model_dump_json())


def _contents_of(snapshot: RegistrySnapshot) -> list[str]:
    """The names of all that it refers to, with what is served first."""
    names = [name for needed in _needs(snapshot).values() for name in needed]
    names += [file_name(change.file) for change in snapshot.policies if change.file]
    return list(dict.fromkeys(names))


def _incomplete(snapshot: RegistrySnapshot, held: set[str]) -> list[str]:
    """The live policy and the models that need more than these contents."""
    return [owner for owner, names in _needs(snapshot).items() if not held.issuperset(names)]


def _needs(snapshot: RegistrySnapshot) -> dict[str, list[str]]:
    """The contents that the live policy and each model need, by a name fit for a log."""
    needed = {
        f"the policy {change.policy}": [file_name(change.file)]
        for change in snapshot.policies[-1:]
        if change.file
    }
    if state := snapshot.state:
        for version in filter(None, [state.live, state.shadow, *state.models]):
            files = map(file_name, snapshot.large_files.get(version, ()))
            needed[f"the model {version}"] = [bundle_name(version), *files]
    return needed


def _read_content(keys: Keys, name: str) -> bytes:
    stored = keys.read("hgetall" if _is_bundle(name) else "get", name)
    if stored in (None, {}):
        raise UpstanderError(f"{keys[name]} was deleted while it was being saved.")
    if isinstance(stored, bytes):
        return stored
    packed = io.BytesIO()
    with ZipFile(packed, "w") as files:
        for field in sorted(stored):
            files.writestr(ZipInfo(field.decode()), stored[field])
    return packed.getvalue()


def _write_content(keys: Keys, name: str, content: bytes) -> None:
    if _is_bundle(name):
        with ZipFile(io.BytesIO(content)) as files:
            keys.redis.hset(
                keys[name], mapping={field: files.read(field) for field in files.namelist()}
            )
    else:
        keys.redis.set(keys[name], content)


def _is_bundle(name: str) -> bool:
    return name.startswith(bundle_name(""))
