"""What the registry stores beside the bundles."""

from typing import Literal

from pydantic import BaseModel

from upstander.schemas.post import Instant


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


class RegistryChange(BaseModel):
    format: Literal[1] = 1
    at: Instant
    by: str
    action: Literal["publish", "promote", "rollback", "shadow", "thresholds", "remove"]
    model: str | None
    detail: str = ""
