"""How many of a busy subject's posts are kept, and which. Arrival order does not affect it."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from heapq import nsmallest
from typing import TypeAlias

from upstander.measuring.incidents.records import PostRecord, Retention

MAX_KEPT = 20_000
MAX_POSTDATED = 5_000
MAX_FROM_ONE_AUTHOR = 50  # in a slot; no limit is lower
_CLOCK_SLACK_SECONDS = 300

_Slot: TypeAlias = dict[str, PostRecord]  # by id


class TimeSlots:
    """A subject's posts by slot of time.

    A full slot keeps its earliest posts, and above `MAX_KEPT` the oldest slots go. Posts that are
    dated in the future have room of their own, so that they can't take the place of the present's.
    """

    def __init__(self, retention: Retention, posts: Iterable[PostRecord]) -> None:
        self._retention = retention
        self._present: dict[float, _Slot] = defaultdict(dict)
        self._postdated: dict[float, _Slot] = defaultdict(dict)
        self.update((), posts)

    def update(self, removed: Iterable[PostRecord], added: Iterable[PostRecord]) -> None:
        for post in removed:
            slots, number = self._place(post)
            slots[number].pop(post.id, None)
            if not slots[number]:
                del slots[number]
        for post in added:
            slots, number = self._place(post)
            slots[number][post.id] = post

    def trim(self, added: Collection[PostRecord]) -> tuple[list[PostRecord], float | None]:
        """Remove what these posts have left no room for. Return it, and any new cutoff time."""
        surplus, cutoff = [], None
        touched = (slots[number] for slots, number in map(self._place, added))
        for slot in {id(slot): slot for slot in touched}.values():
            if len(slot) > MAX_FROM_ONE_AUTHOR:
                surplus += [slot.pop(post.id) for post in self._latecomers(slot)]
        if (excess := sum(map(len, self._present.values())) - MAX_KEPT) > 0:
            for number in sorted(self._present):
                surplus += (slot := self._present.pop(number)).values()
                cutoff = (number + 1) * self._retention.slot_seconds
                if (excess := excess - len(slot)) <= 0:
                    break
        if (excess := sum(map(len, self._postdated.values())) - MAX_POSTDATED) > 0:
            postdated = (post for slot in self._postdated.values() for post in slot.values())
            self.update(oldest := nsmallest(excess, postdated, key=by_decision), ())
            surplus += oldest
        return surplus, cutoff

    def _place(self, post: PostRecord) -> tuple[dict[float, _Slot], float]:
        slots = self._postdated if post.seconds_ahead > _CLOCK_SLACK_SECONDS else self._present
        return slots, post.at // self._retention.slot_seconds

    def _latecomers(self, slot: _Slot) -> list[PostRecord]:
        """All but a slot's earliest posts, with a cap for each author so that one can't fill it."""
        late, room = [], self._retention.max_per_slot
        by_author: dict[str | None, int] = {}
        for post in sorted(slot.values()):
            by_author[post.author] = count = by_author.get(post.author, 0) + 1
            if room and (post.author is None or count <= MAX_FROM_ONE_AUTHOR):
                room -= 1
            else:
                late.append(post)
        return late


def by_decision(record: PostRecord) -> tuple[float, float, bool, bool]:
    return record.seen_at, record.at, record.threat, record.confident
