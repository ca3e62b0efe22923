"""What each change does to the registry's state, and how two copies of the registry are merged."""

from collections.abc import Sequence

from upstander.schemas.registry import (
    PublishedModel,
    RegistryChange,
    RegistrySnapshot,
    RegistryState,
)


def apply(state: RegistryState, change: RegistryChange, entry: PublishedModel | None) -> None:
    """Edit the state. `entry` describes the change's model, in case the state lacks it."""
    version = change.model
    if version is None:
        state.shadow = None
    elif change.action == "remove":
        if version not in (state.live, state.shadow):
            state.models.pop(version, None)
            state.earlier = [one for one in state.earlier if one != version]
    elif model := state.models.get(version, entry):
        state.models[version] = model
        match change.action:
            case "promote" if not (change.if_none and state.live):
                if state.live not in (None, version):
                    state.earlier.append(str(state.live))
                state.live = version
            case "rollback":
                while state.earlier and state.earlier.pop() != version:
                    pass
                state.live = version
            case "shadow":
                state.shadow = version
            case "thresholds":
                after = {**model.thresholds, **change.thresholds}
                model.thresholds = {name: at for name, at in after.items() if at is not None}
        if state.shadow == state.live:
            state.shadow = None
    if change.action not in ("publish", "remove") and not change.if_none:
        state.chosen_at = max(change.at, state.chosen_at or change.at)


def merge(saved: RegistrySnapshot, found: RegistrySnapshot) -> RegistrySnapshot:
    """A registry with the changes of both. Merging either into the result changes nothing more.

    So any number of processes may restore at once, a change made after a loss is kept, and an old
    copy can't undo a removal.
    """
    state, history = _merge_models(saved, found)
    policies = {(one.at, one.by): one for one in [*saved.policies, *found.policies]}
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
        apply(state, change, entries.get(change.model or ""))
    return state, [*first.history, *later]


def _absent(
    changes: Sequence[RegistryChange], others: Sequence[RegistryChange]
) -> list[RegistryChange]:
    known = {change.model_dump_json() for change in others}
    return [change for change in changes if change.model_dump_json() not in known]
