"""What the registry stores beside the bundles, in Redis and in its backup."""

import getpass
import os
import socket
from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel

from upstander.schemas.post import FeatureValue, Instant

NEVER = datetime.fromtimestamp(0, UTC)


class PublishedModel(BaseModel):
    name: str
    classes: tuple[str, ...]
    thresholds: dict[str, float]  # those in force: the bundle's own, until somebody changes them
    published_at: Instant


class RegistryState(BaseModel):
    format: Literal[1] = 1
    models: dict[str, PublishedModel] = {}
    live: str | None = None
    shadow: str | None = None
    earlier: list[str] = []  # the versions that were live before, oldest first
    # When somebody last chose what is served. `--if-none` is no choice, and 0.1.0 gave no time.
    chosen_at: Instant | None = None

    def is_behind(self, seen: "RegistryState") -> bool:
        """Whether Redis must have lost data, to give this state after that one."""
        if self.chosen_at is None or seen.chosen_at is None:
            return self.chosen_at == NEVER
        return self.chosen_at < seen.chosen_at


class RegistryChange(BaseModel):
    format: Literal[1] = 1
    at: Instant
    by: str
    action: Literal["publish", "promote", "rollback", "shadow", "thresholds", "remove"]
    model: str | None
    detail: str = ""
    thresholds: dict[str, float | None] = {}  # those that it changed; None turns a class off
    if_none: bool = False  # a promotion that holds only where no model is live
    on_empty: bool = False  # Redis held no state when it was made


class PolicyChange(BaseModel):
    """The last of these names the live policy."""

    format: Literal[1] = 1
    at: Instant
    by: str
    action: Literal["set", "rollback"]
    policy: str | None  # the version; None after the first policy is rolled back
    file: str | None  # the digest of its JSON, which has its text too


class Example(BaseModel):
    """A post with its right answer. With no classes, it is harmless."""

    text: str
    classes: tuple[str, ...] = ()
    community: str | None = None
    features: dict[str, FeatureValue] | None = None


class Pin(BaseModel):
    format: Literal[1] = 1
    at: Instant
    by: str
    example: Example | None  # None once removed, so that an older copy can't bring it back


class RegistrySnapshot(BaseModel):
    """All that the registry holds, except the content of bundles and policies."""

    state: RegistryState | None = None
    history: list[RegistryChange] = []
    policies: list[PolicyChange] = []
    pins: dict[str, Pin] = {}
    large_files: dict[str, list[str]] = {}  # their digests, by model


class BackupCopy(BaseModel):
    """Where the topic of files holds one bundle or file, as numbered chunks."""

    digest: str
    chunks: int
    offset: int


class RegistryBackup(BaseModel):
    format: Literal[1] = 1
    snapshot: RegistrySnapshot = RegistrySnapshot()
    copies: dict[str, BackupCopy] = {}


def user_and_host() -> str:
    """Who runs this command, for the records that say who did what."""
    user = str(os.getuid())  # all that a container's user may have
    with suppress(KeyError, OSError):
        user = getpass.getuser()
    return f"{user}@{socket.gethostname()}"
