"""What `upstander doctor` says of the backup. It writes nothing."""

from typing import Literal

from upstander.registry import recovery
from upstander.registry.changes import merge
from upstander.registry.store import Registry
from upstander.schemas.settings import Settings
from upstander.streamer.registry_backup.archive import open_archive


def backup_status(settings: Settings) -> tuple[Literal["ok", "note", "fail"], str]:
    registry = Registry.open(settings)
    with open_archive(settings) as archive:
        backup, _ = archive.read()
    found = recovery.snapshot_of(registry)
    merged = merge(backup.snapshot, found)
    contents = set(recovery.contents_of(merged))
    present = {name for name in contents if registry.keys.read("exists", name)}
    if lost := recovery.incomplete(merged, present | backup.copies.keys()):
        return "fail", lost_message(lost)
    if recovery.lacks(found, merged) or (contents - present) & backup.copies.keys():
        return "fail", "Redis has lost some of the registry; start a worker or the monitor."
    if merged != backup.snapshot or present - backup.copies.keys():
        return "note", "Kafka lacks the latest changes; a running worker or monitor saves them."
    return "ok", "Kafka has a copy of all that the registry holds."


def lost_message(lost: list[str]) -> str:
    return (
        f"Redis has lost {', '.join(lost)}, and Kafka has no copy; publish or remove each such "
        "model, and set such a policy again."
    )
