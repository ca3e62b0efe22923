"""Bundles in Redis. Each is a hash of its small files; a large file is stored once, by digest."""

import hashlib
import json

from redis.client import Pipeline

from upstander.registry.keys import Keys, bundle_name, file_name
from upstander.schemas.errors import NewerFormat, UpstanderError
from upstander.scoring.bundles.bundle import CARD, Bundle

_LARGE_FILES = "/large"  # the field with their digests, by name. No file's name has a slash.
_LARGE_BYTES = 65_536


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def write_bundle(keys: Keys, transaction: Pipeline, bundle: Bundle) -> None:
    """Every file is written, even a shared one that is there already, which repairs it."""
    key, large = keys[bundle_name(bundle.version)], {}
    transaction.delete(key)
    for name, content in bundle.to_files().items():
        # A 0.1.0 worker looks only in the hash: for all of a format-1 model, and for any card.
        if bundle.card.format == 1 or name == CARD or len(content) < _LARGE_BYTES:
            transaction.hset(key, name, content)
        else:
            large[name] = digest_of(content)
            transaction.set(keys[file_name(large[name])], content)
    if large:
        transaction.hset(key, _LARGE_FILES, json.dumps(large))


def read_bundle(keys: Keys, version: str) -> Bundle:
    """A published bundle, once its content is seen to match its version."""
    stored = keys.read("hgetall", bundle_name(version))
    files = {name.decode(errors="replace"): content for name, content in stored.items()}
    for name, digest in _digests(files.pop(_LARGE_FILES, None)).items():
        files[name] = keys.read("get", file_name(digest))
    if not files or None in files.values():
        raise UpstanderError(
            f"Redis has lost files of the model {version}; if no worker or monitor restores them, "
            "publish its folder again."
        )
    try:
        if (bundle := Bundle.from_files(files)).version == version:
            return bundle
    except NewerFormat:
        raise
    except UpstanderError:
        pass
    raise UpstanderError(f"Redis's copy of {version} is damaged; publish its folder again.")


def large_files(keys: Keys, version: str) -> list[str]:
    """The digests of the files that this bundle keeps outside its hash."""
    return sorted(_digests(keys.read("hget", bundle_name(version), _LARGE_FILES)).values())


def _digests(field: bytes | None) -> dict[str, str]:
    try:
        return dict(json.loads(field or "{}"))
    except (TypeError, ValueError):
        return {}  # and so the bundle is found to be damaged when it is read
