"""The models that a worker serves, kept in step with the registry by a thread of their own."""

import ctypes
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime

from upstander.schemas.errors import UpstanderError
from upstander.schemas.registry import RegistryState
from upstander.scoring.classifier import Classifier
from upstander.scoring.registry.redis_client import RedisUnavailable
from upstander.scoring.registry.store import Registry

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_REFUSAL_SECONDS = 5.0  # then a refused bundle is tried again, as it may have been mended


@dataclass(frozen=True)
class ActiveModels:
    """A batch is judged by one lineup from start to end."""

    live: Classifier
    shadow: Classifier | None = None
    published_at: datetime | None = None

    @property
    def versions(self) -> list[str]:
        return [model.version for model in (self.live, self.shadow) if model]


class RegistryWatcher:
    """Scoring only reads `models`, so it never waits for Redis. No failure takes a model away."""

    def __init__(self, registry: Registry, live: Classifier) -> None:
        self.models = ActiveModels(live)
        self.registry_up = True
        self.refusals = 0
        self._registry = registry
        self._refused_at: dict[str, float] = {}

    @contextmanager
    def following(self) -> Iterator[None]:
        stop = threading.Event()

        def follow() -> None:
            while not stop.wait(_POLL_SECONDS):
                self.refresh()

        self.refresh()
        threading.Thread(target=follow, daemon=True).start()
        try:
            yield
        finally:
            stop.set()

    def refresh(self) -> None:
        before = self.models.versions
        try:
            state = self._registry.state()
            if state.live is None:
                raise UpstanderError("The registry has lost its live model; promote it again.")
            self._adopt(state, state.live)
        except UpstanderError as error:
            if self.registry_up:
                log.warning("Carrying on with %s. %s", self.models.live.version, error)
            self.registry_up = False
        else:
            if not self.registry_up:
                log.info("The registry is back.")
            self.registry_up = True
        if self.models.versions != before:
            _release_freed_memory()

    def _adopt(self, state: RegistryState, version: str) -> None:
        old = self.models
        live = self._serve(state, version) or self._serve(state, old.live.version) or old.live
        shadow = self._serve(state, state.shadow) if state.shadow else None
        if shadow and shadow.version == live.version:
            shadow = None
        published = state.models.get(live.version)
        self.models = ActiveModels(live, shadow, published.published_at if published else None)
        if live != old.live:
            log.info("Serving %s, with thresholds %s.", live.version, live.thresholds)

    def _serve(self, state: RegistryState, version: str) -> Classifier | None:
        if (published := state.models.get(version)) is None:
            return None
        for loaded in (self.models.live, self.models.shadow):
            if loaded and loaded.version == version:
                return loaded.with_thresholds(published.thresholds)
        if time.monotonic() < self._refused_at.get(version, -_REFUSAL_SECONDS) + _REFUSAL_SECONDS:
            return None
        try:
            return Classifier(self._registry.fetch(version), published.thresholds)
        except RedisUnavailable:
            raise
        except Exception as error:
            why = error if isinstance(error, UpstanderError) else type(error).__name__
            log.error("Refused the model %s: %s", version, why)
            self.refusals += 1
            self._refused_at[version] = time.monotonic()
            return None


def _release_freed_memory() -> None:
    """Loading a bundle makes several copies of it, whose room glibc keeps unless it is asked."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
