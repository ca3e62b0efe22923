"""The registry: which models are published, which is live, and who changed what."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any, Self

from redis import Redis
from redis.client import Pipeline

from upstander.registry.bundles import large_files, read_bundle, write_bundle
from upstander.registry.changes import apply
from upstander.registry.keys import (
    HISTORY,
    STATE,
    Keys,
    bundle_name,
    file_name,
    now_or_after,
)
from upstander.registry.pins import Pins
from upstander.registry.policies import Policies
from upstander.registry.redis_client import open_redis
from upstander.schemas.errors import UpstanderError
from upstander.schemas.registry import (
    NEVER,
    PublishedModel,
    RegistryChange,
    RegistryState,
    user_and_host,
)
from upstander.schemas.settings import Settings
from upstander.scoring.bundles.bundle import Bundle


class Registry:
    """Each change is one transaction, which also adds a line to the history."""

    def __init__(self, redis: Redis, prefix: str, by: str | None = None) -> None:
        self.keys = Keys(redis, prefix)
        self._by = by or user_and_host()
        self.policies = Policies(self.keys, self._by)
        self.pins = Pins(self.keys, self._by)

    @classmethod
    def open(cls, settings: Settings, by: str | None = None) -> Self:
        return cls(open_redis(settings), settings.prefix, by)

    def stored_state(self) -> RegistryState | None:
        stored = self.keys.read("get", STATE)
        return self.keys.parse(RegistryState, STATE, stored) if stored else None

    def state(self) -> RegistryState:
        return self.stored_state() or RegistryState()

    def history(self) -> list[RegistryChange]:
        lines = self.keys.read("lrange", HISTORY, 0, -1)
        return [self.keys.parse(RegistryChange, HISTORY, line) for line in lines]

    def live(self) -> str:
        """The live model's version."""
        if version := self.state().live:
            return version
        raise UpstanderError(
            "The registry has no live model; run `upstander models promote starter`, "
            "or promote one of your own."
        )

    def fetch(self, version: str) -> Bundle:
        _entry(self.state(), version)
        return read_bundle(self.keys, version)

    def publish(self, bundle: Bundle) -> None:
        """Store a bundle. Doing so again repairs its files, and keeps its thresholds in force."""
        card = bundle.card
        entry = PublishedModel(
            name=card.name,
            classes=card.classes,
            thresholds=card.thresholds,
            published_at=datetime.now(UTC),
        )

        def plan(state: RegistryState, transaction: Pipeline) -> RegistryChange:
            write_bundle(self.keys, transaction, bundle)
            return self._change(state, "publish", bundle.version)

        self._transact(plan, entry)

    def promote(
        self,
        version: str,
        *,
        checked: RegistryState | None = None,
        if_none: bool = False,
        forced: bool = False,
    ) -> str:
        """Give the version that is live afterwards, which differs only with `if_none`.

        `checked` is the state in which the promotion was checked; its live model must still be.
        """

        def plan(state: RegistryState, _: Pipeline) -> RegistryChange | None:
            if if_none and state.live:
                return None
            if checked and checked.live != state.live:
                raise UpstanderError("The live model changed meanwhile; run the command again.")
            self.fetch(version)
            detail = f"in place of {state.live}" if state.live else "as none was live" * if_none
            detail = f"forced {detail}".strip() if forced else detail
            return self._change(state, "promote", version, detail=detail, if_none=if_none)

        return str(self._transact(plan).live)

    def rollback(self) -> str:
        """Make live the model that was live before this one, and give its version."""

        def plan(state: RegistryState, _: Pipeline) -> RegistryChange:
            if not state.earlier:
                raise UpstanderError("No model was live before this one; promote one by name.")
            self.fetch(version := state.earlier[-1])
            return self._change(state, "rollback", version, detail=f"in place of {state.live}")

        return str(self._transact(plan).live)

    def shadow(self, version: str | None) -> None:
        """Have a model score the same traffic and flag nothing; None stops it."""

        def plan(state: RegistryState, _: Pipeline) -> RegistryChange:
            if version is not None:
                self.fetch(version)
                if version == state.live:
                    raise UpstanderError(f"{version} is the live model; shadow another one.")
            return self._change(state, "shadow", version, detail="" if version else "off")

        self._transact(plan)

    def set_thresholds(self, version: str, changes: Mapping[str, float | None]) -> None:
        """Change the named classes' thresholds. None turns a class off."""

        def plan(state: RegistryState, _: Pipeline) -> RegistryChange:
            model, moves = _entry(state, version), []
            for name, threshold in changes.items():
                if name not in model.classes:
                    known = ", ".join(model.classes)
                    raise UpstanderError(f"The model has no class {name!r}; choose from {known}.")
                if threshold is not None and not 0 <= threshold <= 1:
                    raise UpstanderError(f"The threshold for {name} must be from 0 to 1.")
                after = "off" if threshold is None else threshold
                moves.append(f"{name} {model.thresholds.get(name, 'off')} to {after}")
            detail = ", ".join(moves)
            return self._change(state, "thresholds", version, detail=detail, thresholds=changes)

        self._transact(plan)

    def remove(self, version: str) -> None:
        """Delete a model, with each of its large files that no other model has."""

        def plan(state: RegistryState, transaction: Pipeline) -> RegistryChange:
            if version in (state.live, state.shadow):
                raise UpstanderError(f"{version} is being served; replace it first.")
            _entry(state, version)
            unused = set(large_files(self.keys, version)).difference(
                *(large_files(self.keys, other) for other in state.models if other != version)
            )
            names = [bundle_name(version), *map(file_name, unused)]
            transaction.delete(*(self.keys[name] for name in names))
            return self._change(state, "remove", version)

        self._transact(plan)

    def _transact(
        self,
        plan: Callable[[RegistryState, Pipeline], RegistryChange | None],
        entry: PublishedModel | None = None,
    ) -> RegistryState:
        """Make the change that `plan` gives for the present state, and give the new state."""

        def edit(transaction: Pipeline) -> RegistryState:
            stored = self.stored_state()
            state = stored or RegistryState(chosen_at=NEVER)
            if change := plan(state, transaction):
                change.on_empty = stored is None
                apply(state, change, entry)
                transaction.set(self.keys[STATE], state.model_dump_json())
                transaction.rpush(self.keys[HISTORY], change.model_dump_json())
            return state

        return self.keys.transact(edit)

    def _change(
        self, state: RegistryState, action: str, version: str | None, **more: Any
    ) -> RegistryChange:
        at = now_or_after(state.chosen_at)
        return RegistryChange(at=at, by=self._by, action=action, model=version, **more)


def _entry(state: RegistryState, version: str) -> PublishedModel:
    if model := state.models.get(version):
        return model
    raise UpstanderError(
        f"{version} is neither a folder nor a published model; see `upstander models list`."
    )
