"""Running every check that needs no verdicts, on the registry's models, policy and pins."""

from collections.abc import Iterator

from upstander.registry.loading import load_published
from upstander.registry.policies import unused_thresholds_note
from upstander.registry.promotion.losses import Finding, lost_classes, lost_kinds, lost_pins
from upstander.registry.promotion.suite import clear_cases
from upstander.registry.redis_client import RedisUnavailable
from upstander.registry.store import Registry
from upstander.schemas.errors import UpstanderError
from upstander.schemas.registry import RegistryState


def check_promotion(registry: Registry, state: RegistryState, version: str) -> Iterator[Finding]:
    """Both models are judged as they would serve: with their thresholds, under the policy."""
    policy, pins = registry.policies.live(), registry.pins.examples()
    if note := unused_thresholds_note(policy, version, state.models[version].classes):
        yield Finding(note, is_loss=False)
    live = None
    if state.live:
        yield from lost_classes(state.models[state.live], state.models[version], version, policy)
        try:
            live = load_published(registry, state.live).with_policy(policy)
        except RedisUnavailable:
            raise
        except UpstanderError as error:  # replacing a broken model must stay easy
            yield Finding(
                f"Only its classes are compared with the live model's. {error}", (), False
            )
    if not live and not pins:
        return
    candidate = load_published(registry, version).with_policy(policy)
    if live and live.info.reads_text:
        yield from lost_kinds(live, candidate, clear_cases())
    if pins:
        yield from lost_pins(live, candidate, pins)
