"""The registry as its backup sees it: a snapshot, and named contents that move in small chunks.

A content is a file, or a bundle's hash as a zip. Only a format-1 bundle is ever in memory whole.
"""

import hashlib
import io
import secrets
from collections.abc import Iterable, Iterator
from zipfile import ZipFile, ZipInfo

from redis.client import Pipeline

from upstander.registry.bundles import large_files
from upstander.registry.changes import merge
from upstander.registry.keys import (
    HISTORY,
    PINS,
    POLICIES,
    STATE,
    Keys,
    bundle_name,
    file_name,
)
from upstander.registry.redis_client import redis_errors
from upstander.registry.store import Registry
from upstander.schemas.errors import UpstanderError
from upstander.schemas.registry import RegistrySnapshot

_CHUNK_BYTES = 262_144
_PARTIAL_SECONDS = 600  # then what a killed process was restoring is deleted


def snapshot_of(registry: Registry) -> RegistrySnapshot:
    state = registry.stored_state()
    files = {one: large_files(registry.keys, one) for one in (state.models if state else ())}
    return RegistrySnapshot(
        state=state,
        history=registry.history(),
        policies=registry.policies.history(),
        pins=registry.pins.stored(),
        large_files={version: digests for version, digests in files.items() if digests},
    )


def contents_of(snapshot: RegistrySnapshot) -> list[str]:
    """The names of all that it refers to, with what is served first."""
    names = [name for needed in _needs(snapshot).values() for name in needed]
    names += [file_name(change.file) for change in snapshot.policies if change.file]
    return list(dict.fromkeys(names))


def incomplete(snapshot: RegistrySnapshot, held: set[str]) -> list[str]:
    """The live policy and the models that need more than these contents."""
    return [owner for owner, names in _needs(snapshot).items() if not held.issuperset(names)]


def lacks(found: RegistrySnapshot, merged: RegistrySnapshot) -> bool:
    """Whether a merge added anything. Lists of large files come back with their bundles."""
    return merged.model_copy(update={"large_files": found.large_files}) != found


def reconcile(registry: Registry, saved: RegistrySnapshot) -> tuple[RegistrySnapshot, bool]:
    """Merge a saved snapshot into Redis. Give the result, and whether Redis lacked any of it."""
    keys = registry.keys

    def edit(transaction: Pipeline) -> tuple[RegistrySnapshot, bool]:
        found = snapshot_of(registry)
        merged = merge(saved, found)
        for name in {*contents_of(saved), *contents_of(found)} - {*contents_of(merged)}:
            if keys.read("exists", name):  # a stale replica still has a model that was removed
                transaction.delete(keys[name])
        if lacked := lacks(found, merged):
            _write(keys, transaction, merged)
        return merged, lacked

    return keys.transact(edit)


def chunks_of(keys: Keys, name: str) -> Iterator[bytes]:
    if _is_bundle(name):
        packed = io.BytesIO()
        with ZipFile(packed, "w") as archive:
            for field in sorted(keys.read("hkeys", name)):
                archive.writestr(ZipInfo(field.decode()), keys.read("hget", name, field) or b"")
        packed.seek(0)
        yield from iter(lambda: packed.read(_CHUNK_BYTES), b"")
    else:
        for start in range(0, keys.read("strlen", name) or 1, _CHUNK_BYTES):
            yield keys.read("getrange", name, start, start + _CHUNK_BYTES - 1)


def digest_in_redis(keys: Keys, name: str) -> str:
    digest = hashlib.sha256()
    for chunk in chunks_of(keys, name):
        digest.update(chunk)
    return digest.hexdigest()


def fits(name: str, digest: str) -> bool:
    """False for a damaged file. A bundle's name is no digest of its bytes, so any fits."""
    return _is_bundle(name) or name == file_name(digest)


def restore(keys: Keys, name: str, chunks: Iterable[tuple[int, bytes]], digest: str) -> None:
    """Put numbered chunks together, in any order. The content appears only whole and verified."""
    partial = f"partial:{secrets.token_hex(8)}"
    with redis_errors(), keys.redis.pipeline() as transaction:
        try:
            for number, chunk in chunks:
                transaction.setrange(keys[partial], number * _CHUNK_BYTES, chunk)
                transaction.expire(keys[partial], _PARTIAL_SECONDS)
                transaction.execute()
            if digest_in_redis(keys, partial) != digest:
                raise UpstanderError(
                    f"{keys[name]} did not arrive whole; see that Redis does not evict keys."
                )
            if _is_bundle(name):
                with ZipFile(io.BytesIO(keys.read("get", partial))) as archive:
                    for field in archive.namelist():
                        transaction.hset(keys[name], field, archive.read(field))
            else:
                transaction.rename(keys[partial], keys[name])
                transaction.persist(keys[name])
            transaction.execute()
        finally:
            keys.redis.delete(keys[partial])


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


def _is_bundle(name: str) -> bool:
    return name.startswith(bundle_name(""))


def _write(keys: Keys, transaction: Pipeline, snapshot: RegistrySnapshot) -> None:
    if snapshot.state:
        transaction.set(keys[STATE], snapshot.state.model_dump_json())
    for name, changes in ((HISTORY, snapshot.history), (POLICIES, snapshot.policies)):
        transaction.delete(keys[name])
        for change in changes:
            transaction.rpush(keys[name], change.model_dump_json())
    for name, pin in snapshot.pins.items():
        transaction.hset(keys[PINS], name, pin.model_dump_json())
