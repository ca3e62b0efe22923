"""Bundles in Redis: which are published, which is live, and who changed what."""

import getpass
import os
import socket
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Self, cast

from pydantic import ValidationError
from redis import Redis
from redis.client import Pipeline

from upstander.schemas.errors import UpstanderError
from upstander.schemas.registry import PublishedModel, RegistryChange, RegistryState
from upstander.schemas.settings import Settings
from upstander.scoring.bundles.bundle import Bundle
from upstander.scoring.registry.redis_client import open_redis, redis_errors


class Registry:
    """Each change is one transaction, which also adds a line to the history."""

    def __init__(self, redis: Redis, prefix: str, by: str | None = None) -> None:
        self._redis = redis
        self._by = by or _user_and_host()
        self._state_key = f"{prefix}:registry:state"
        self._history_key = f"{prefix}:registry:history"
        self._bundle_key = f"{prefix}:registry:bundle:"

    @classmethod
    def open(cls, settings: Settings, by: str | None = None) -> Self:
        return cls(open_redis(settings), settings.prefix, by)

    def state(self) -> RegistryState:
        with redis_errors():
            return self._read_state(self._redis)

    def history(self) -> list[RegistryChange]:
        with redis_errors():
            lines = cast(list[bytes], self._redis.lrange(self._history_key, 0, -1))
        return [RegistryChange.model_validate_json(line) for line in lines]

    def live(self) -> str:
        """The live model's version."""
        if version := self.state().live:
            return version
        raise UpstanderError(
            "The registry has no live model; run `upstander models promote starter`, "
            "or promote one of your own."
        )

    def fetch(self, version: str) -> Bundle:
        """A published bundle, once its content is seen to match its version."""
        with redis_errors():
            files = cast(dict[bytes, bytes], self._redis.hgetall(self._bundle_key + version))
        if not files:
            raise _unpublished(version)
        bundle = Bundle.from_files({name.decode(): data for name, data in files.items()})
        if bundle.version != version:
            raise UpstanderError(f"Redis holds another model under {version}; publish it again.")
        return bundle

    def publish(self, bundle: Bundle) -> None:
        """Store a bundle. Doing so again repairs its files, and keeps its thresholds in force."""
        card, files = bundle.card, bundle.to_files()
        entry = PublishedModel(
            name=card.name,
            classes=card.classes,
            thresholds=card.thresholds,
            published_at=datetime.now(UTC),
        )

        def edit(state: RegistryState, transaction: Pipeline) -> RegistryChange:
            transaction.delete(self._bundle_key + bundle.version)
            for name, data in files.items():
                transaction.hset(self._bundle_key + bundle.version, name, data)
            state.models.setdefault(bundle.version, entry)
            return self._change("publish", bundle.version)

        self._transact(edit)

    def promote(self, version: str) -> None:
        def edit(state: RegistryState, _: Pipeline) -> RegistryChange:
            self._check_servable(state, version)
            was, state.live = state.live, version
            if was not in (None, version):
                state.earlier.append(was)
            if state.shadow == version:
                state.shadow = None
            return self._change("promote", version, f"in place of {was}" if was else "")

        self._transact(edit)

    def rollback(self) -> str:
        """Make live the model that was live before this one, and give its version."""

        def edit(state: RegistryState, _: Pipeline) -> RegistryChange:
            if not state.earlier:
                raise UpstanderError("No model was live before this one; promote one by name.")
            was, state.live = state.live, state.earlier.pop()
            self._check_servable(state, state.live)
            if state.shadow == state.live:
                state.shadow = None
            return self._change("rollback", state.live, f"in place of {was}")

        return str(self._transact(edit).model)

    def shadow(self, version: str | None) -> None:
        """Have a model score the same traffic and flag nothing; None stops it."""

        def edit(state: RegistryState, _: Pipeline) -> RegistryChange:
            if version is not None:
                self._check_servable(state, version)
                if version == state.live:
                    raise UpstanderError(f"{version} is the live model; shadow another one.")
            state.shadow = version
            return self._change("shadow", version, "" if version else "off")

        self._transact(edit)

    def set_thresholds(self, version: str, changes: Mapping[str, float | None]) -> None:
        """Change the named classes' thresholds. None turns a class off."""

        def edit(state: RegistryState, _: Pipeline) -> RegistryChange:
            if (model := state.models.get(version)) is None:
                raise _unpublished(version)
            for name, threshold in changes.items():
                if name not in model.classes:
                    known = ", ".join(model.classes)
                    raise UpstanderError(f"The model has no class {name!r}; choose from {known}.")
                if threshold is not None and not 0 <= threshold <= 1:
                    raise UpstanderError(f"The threshold for {name} must be from 0 to 1.")
            before, after = model.thresholds, {**model.thresholds, **changes}
            model.thresholds = {name: value for name, value in after.items() if value is not None}
            moves = (
                f"{name} {before.get(name, 'off')} to {model.thresholds.get(name, 'off')}"
                for name in changes
            )
            return self._change("thresholds", version, ", ".join(moves))

        self._transact(edit)

    def remove(self, version: str) -> None:
        def edit(state: RegistryState, transaction: Pipeline) -> RegistryChange:
            if version in (state.live, state.shadow):
                raise UpstanderError(f"{version} is being served; replace it first.")
            if state.models.pop(version, None) is None:
                raise _unpublished(version)
            state.earlier = [one for one in state.earlier if one != version]
            transaction.delete(self._bundle_key + version)
            return self._change("remove", version)

        self._transact(edit)

    def _transact(
        self, edit: Callable[[RegistryState, Pipeline], RegistryChange]
    ) -> RegistryChange:
        def attempt(transaction: Pipeline) -> Any:  # redis-py's stubs allow no other result
            state = self._read_state(transaction)
            transaction.multi()
            change = edit(state, transaction)
            transaction.set(self._state_key, state.model_dump_json())
            transaction.rpush(self._history_key, change.model_dump_json())
            return change

        with redis_errors():
            done = self._redis.transaction(attempt, self._state_key, value_from_callable=True)
        return cast(RegistryChange, done)

    def _read_state(self, redis: Redis) -> RegistryState:
        stored = cast(bytes | None, redis.get(self._state_key))
        try:
            return RegistryState.model_validate_json(stored or "{}")
        except ValidationError:
            raise UpstanderError(
                f"Redis's {self._state_key} is damaged or from a newer release; "
                "upgrade Upstander, or restore Redis."
            ) from None

    def _check_servable(self, state: RegistryState, version: str) -> None:
        if version not in state.models:
            raise _unpublished(version)
        self.fetch(version)

    def _change(self, action: str, version: str | None, detail: str = "") -> RegistryChange:
        now = datetime.now(UTC)
        return RegistryChange(at=now, by=self._by, action=action, model=version, detail=detail)


def _unpublished(version: str) -> UpstanderError:
    return UpstanderError(
        f"{version} is neither a folder nor a published model; see `upstander models list`."
    )


def _user_and_host() -> str:
    user = str(os.getuid())  # all that a container's user may have
    with suppress(KeyError, OSError):
        user = getpass.getuser()
    return f"{user}@{socket.gethostname()}"
