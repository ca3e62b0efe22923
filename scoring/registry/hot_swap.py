"""The models that a long-running program scores with, kept in step with the registry."""

import logging
import os
import threading
import time
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from upstander.schemas.errors import UpstanderError
from upstander.schemas.registry import RegistryState
from upstander.schemas.settings import Settings
from upstander.scoring.classifier import Classifier
from upstander.scoring.registry.loading import load_model
from upstander.scoring.registry.memory import release_freed_memory
from upstander.scoring.registry.redis_client import RedisUnavailable
from upstander.scoring.registry.store import Registry

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_RETRY_SECONDS = 5.0  # then a refused bundle is tried again, as it may have been republished


@dataclass(frozen=True)
class ActiveModels:
    """A snapshot. Take one for each batch, so that a swap can't fall in the middle of it."""

    live: Classifier
    shadow: Classifier | None = None
    published_at: datetime | None = None

    @property
    def versions(self) -> list[str]:
        return [model.version for model in (self.live, self.shadow) if model]

    @property
    def second_stages(self) -> int:
        """How many of them have one, and so can need a hundred times as long for some posts."""
        cascades = (model.bundle.card.cascade for model in (self.live, self.shadow) if model)
        return sum(1 for cascade in cascades if cascade and cascade.encoder)


class ModelSource:
    """Always gives the same model."""

    def __init__(self, live: Classifier) -> None:
        self._models = ActiveModels(live)

    def current(self) -> ActiveModels:
        return self._models

    def close(self) -> None:
        """Stop any background work. `current` goes on giving the last models."""


class RegistryWatcher(ModelSource):
    """Polls the registry and loads new models on a thread, so scoring never waits for Redis.

    After any failure, the last models stay in use. The thread ends on `close`, or when the watcher
    is garbage-collected.
    """

    def __init__(self, registry: Registry, live: Classifier, *, with_shadow: bool) -> None:
        super().__init__(live)
        self.registry_up = True
        self.refusals = 0
        self._registry, self._with_shadow = registry, with_shadow
        self._refused_at: dict[str, float] = {}
        self._closed = threading.Event()
        self._start()

    def current(self) -> ActiveModels:
        # A forked process, such as a web server's worker, does not inherit the thread.
        if self._pid != os.getpid() and not self._closed.is_set():
            self._start()
        return self._models

    def close(self) -> None:
        self._closed.set()

    def _start(self) -> None:
        self._pid = os.getpid()
        self._refresh()
        arguments = weakref.WeakMethod(self._refresh), self._closed
        threading.Thread(
            target=_poll, args=arguments, name="upstander-registry", daemon=True
        ).start()

    def _refresh(self) -> None:
        before = self._models.versions
        try:
            state = self._registry.state()
            if state.live is None:
                raise UpstanderError("The registry has lost its live model; promote it again.")
            self._swap(state, state.live)
        except UpstanderError as error:
            if self.registry_up:
                # As text, because a log record that held the error would keep this watcher alive.
                log.warning("Carrying on with %s. %s", self._models.live.version, str(error))
            self.registry_up = False
        else:
            if not self.registry_up:
                log.info("The registry is back.")
            self.registry_up = True
        if self._models.versions != before:
            release_freed_memory()  # loading a bundle makes several copies of it

    def _swap(self, state: RegistryState, version: str) -> None:
        old = self._models.live
        live = self._load(state, version) or self._load(state, old.version) or old
        shadow = self._load(state, state.shadow) if state.shadow and self._with_shadow else None
        if shadow and shadow.version == live.version:
            shadow = None
        published = state.models.get(live.version)
        self._models = ActiveModels(live, shadow, published.published_at if published else None)
        if (live.version, live.thresholds) != (old.version, old.thresholds):
            log_live_model(live)

    def _load(self, state: RegistryState, version: str) -> Classifier | None:
        """A published model with its thresholds in force, or None if it can't be loaded."""
        if (published := state.models.get(version)) is None:
            return None
        for loaded in (self._models.live, self._models.shadow):
            if loaded and loaded.version == version:
                return loaded.with_thresholds(published.thresholds)
        if time.monotonic() < self._refused_at.get(version, -_RETRY_SECONDS) + _RETRY_SECONDS:
            return None
        try:
            return Classifier(self._registry.fetch(version), published.thresholds)
        except RedisUnavailable:
            raise
        except Exception as error:
            why = str(error) if isinstance(error, UpstanderError) else type(error).__name__
            log.error("Refused the model %s: %s", version, why)
            self.refusals += 1
            self._refused_at[version] = time.monotonic()
            return None


def open_models(
    settings: Settings, model: str | Path | None = None, *, with_shadow: bool = False
) -> ModelSource:
    """A named model never changes. With no name and a Redis, the source follows the registry."""
    live = load_model(settings, model)
    if model is None and settings.redis is not None:
        return RegistryWatcher(Registry.open(settings), live, with_shadow=with_shadow)
    return ModelSource(live)


def log_live_model(live: Classifier) -> None:
    log.info("Serving %s, with thresholds %s.", live.version, live.thresholds)


def _poll(weak_refresh: weakref.WeakMethod[Callable[[], None]], closed: threading.Event) -> None:
    while not closed.wait(_POLL_SECONDS) and (refresh := weak_refresh()):
        refresh()
        del refresh  # or this thread would keep its watcher alive
