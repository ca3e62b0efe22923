"""The platform's pinned examples: posts that a new model must not get wrong."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from redis.client import Pipeline

from upstander.registry.keys import PINS, Keys, digest_of, now_or_after
from upstander.schemas.errors import UpstanderError
from upstander.schemas.registry import Example, Pin

MOST_BYTES = 2_000_000  # they are all scored at each promotion, and backed up in one message


def pin_id(example: Example) -> str:
    """A digest of the post without its classes, so that pinning it again corrects its answer."""
    post = [example.text, example.community, example.features]
    return digest_of(json.dumps(post, sort_keys=True).encode())[:10]


@dataclass(frozen=True)
class Pins:
    keys: Keys
    by: str

    def stored(self) -> dict[str, Pin]:
        """By id, with those that were removed."""
        fields = self.keys.read("hgetall", PINS).items()
        return {name.decode(): self.keys.parse(Pin, PINS, pin) for name, pin in fields}

    def examples(self) -> dict[str, Example]:
        """By id, oldest first."""
        pins = sorted(self.stored().items(), key=lambda item: item[1].at)
        return {name: pin.example for name, pin in pins if pin.example}

    def add(self, examples: Iterable[Example]) -> list[str]:
        """Pin them all or none, and give their ids."""
        added: dict[str, Example] = {}
        for example in examples:
            if set(added.setdefault(pin_id(example), example).classes) != set(example.classes):
                raise UpstanderError("One post is given with two different labels; keep one.")
            if not example.text.strip() and not example.features:
                raise UpstanderError("An example to pin has no text; remove it.")

        def edit(transaction: Pipeline) -> None:
            kept = (self.examples() | added).values()
            if sum(len(example.model_dump_json().encode()) for example in kept) > MOST_BYTES:
                raise UpstanderError(
                    f"The pinned examples would pass {MOST_BYTES:,} bytes; pin only the posts "
                    "that must never go wrong, and measure the rest with `upstander evaluate`."
                )
            self._write(transaction, added)

        self.keys.transact(edit)
        return list(added)

    def remove(self, ids: Sequence[str]) -> None:
        def edit(transaction: Pipeline) -> None:
            if unknown := set(ids) - self.examples().keys():
                raise UpstanderError(
                    f"No pinned example has the id {min(unknown)}; see `upstander models pins`."
                )
            self._write(transaction, dict.fromkeys(ids))

        self.keys.transact(edit)

    def _write(self, transaction: Pipeline, examples: Mapping[str, Example | None]) -> None:
        at = max((pin.at for pin in self.stored().values()), default=None)
        for name, example in examples.items():
            pin = Pin(at=(at := now_or_after(at)), by=self.by, example=example)
            transaction.hset(self.keys[PINS], name, pin.model_dump_json())
