"""What to send a receiver next, and when. It does no I/O, and is told the time.

1. Events go one by one, up to `BURST` in a minute. More than that go as a digest, after which
   nothing new is sent for `DIGEST_SECONDS`.
2. If the receiver is unavailable, the same message is repeated, with back-off. In time that counts
   as a refusal, since the message itself may be what crashes the receiver.
3. The events of a message that it refuses are set aside, so that new ones pass them. They are
   retried with back-off, in ever smaller groups, which singles out a bad one.
4. An event is dropped only if it is refused alone while the receiver accepts others. So a wrong
   URL or secret loses nothing.
"""

import math
import random
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, takewhile
from typing import get_args

from upstander.schemas.connection_settings import Format
from upstander.schemas.messages import Event, EventType
from upstander.schemas.records import Partition
from upstander.streamer.webhooks.receiver import Answer

BURST = 10
DIGEST_SECONDS = 30
MAX_BACKOFF_SECONDS = 300
MAX_BYTES = 8_000_000  # of events held in memory; the rest wait in Kafka
MAX_JSON_BYTES = 90_000  # of events in one digest; web frameworks' limits start at 100 kB

_MAX_REPEATS = 5
_MAX_REFUSALS = 20  # with a status, such as 500, that may only be bad luck
_URGENCY = {kind: rank for rank, kind in enumerate(get_args(EventType))}


@dataclass
class Entry:
    event: Event
    partition: Partition
    offset: int
    size: int  # in bytes, as JSON
    refusals: int = 0  # alone, each time after the receiver had accepted something else
    accepted_before: int = 0  # how many messages the receiver had accepted at its last refusal


class Outbox:
    def __init__(self, body_format: Format) -> None:
        in_chat = body_format != "json"
        self._gap = 1 if in_chat else 0  # Slack takes one message a second
        self._message_bytes = math.inf if in_chat else MAX_JSON_BYTES
        self._waiting: list[Entry] = []
        self._due: list[Entry] = []
        self._set_aside: list[Entry] = []
        self._sent_singly: deque[float] = deque([-math.inf] * BURST, maxlen=BURST)
        self._send_at = self._release_at = self._retry_at = -math.inf
        self._retry_size = 0
        self._accepted = 0
        self.failures = 0  # in a row

    def __iter__(self) -> Iterator[Entry]:
        return chain(self._set_aside, self._due, self._waiting)

    def room(self) -> int:
        return MAX_BYTES - sum(entry.size for entry in self)

    def add(self, entries: Sequence[Entry]) -> None:
        self._waiting += entries

    def discard(self, unwanted: Callable[[Event], bool]) -> int:
        """Remove the unwanted events, and say how many."""
        removed = 0
        for queue in (self._set_aside, self._due, self._waiting):
            kept = [entry for entry in queue if not unwanted(entry.event)]
            removed += len(queue) - len(kept)
            queue[:] = kept
        return removed

    def next_message(self, now: float) -> list[Entry]:
        """The events to send now as one message, if any. Pass its answer to `record_answer`."""
        if now < self._send_at:
            return []
        if self._waiting and not self._due:
            self._release(now)
        retries = self._set_aside[: self._retry_size] if now >= self._retry_at else []
        entries = self._due or retries
        sizes = accumulate(entry.size for entry in entries)
        fitting = sum(1 for _ in takewhile(lambda total: total <= self._message_bytes, sizes))
        return entries[: max(fitting, 1)]

    def record_answer(self, message: Sequence[Entry], answer: Answer, now: float) -> Entry | None:
        """Take the receiver's answer, and return the event that was dropped, if one was."""
        self._send_at = now + max(self._gap, answer.retry_after)
        if answer.accepted:
            self._on_accepted(len(message), now)
        elif self._should_repeat(answer):
            self._send_at = max(self._send_at, now + self._back_off())
        elif self._due:
            self._set_due_aside(len(message), now)
        elif len(message) > 1:
            self._retry_size, self._retry_at = len(message) // 2, now + 1
        else:
            return self._on_refused_alone(answer, now)
        return None

    def _release(self, now: float) -> None:
        """Make one waiting event due, or all of them as a digest."""
        if now < self._release_at and self.room() > 0:
            return
        self._waiting.sort(key=lambda entry: _URGENCY[entry.event.type])
        if len(self._waiting) <= sum(at <= now - 60 for at in self._sent_singly):
            self._due = [self._waiting.pop(0)]
            self._sent_singly.append(now)
        else:
            self._due, self._waiting = self._waiting, []
            self._release_at = now + DIGEST_SECONDS

    def _should_repeat(self, answer: Answer) -> bool:
        patient = bool(self._due) and self.failures < _MAX_REPEATS
        return answer.rate_limited or (answer.unavailable and patient)

    def _on_accepted(self, count: int, now: float) -> None:
        del (self._due or self._set_aside)[:count]
        self._accepted += 1
        self.failures, self._retry_at = 0, now
        self._retry_size = min(2 * self._retry_size, len(self._set_aside))

    def _set_due_aside(self, count: int, now: float) -> None:
        wait = self._back_off()
        if not self._set_aside:
            self._retry_size, self._retry_at = count, now + wait
        for entry in self._due:
            entry.accepted_before = self._accepted
        self._set_aside, self._due = self._due + self._set_aside, []

    def _on_refused_alone(self, answer: Answer, now: float) -> Entry | None:
        entry = self._set_aside.pop(0)
        if entry.accepted_before < self._accepted:
            entry.refusals, entry.accepted_before = entry.refusals + 1, self._accepted
            if answer.blames_message or entry.refusals >= _MAX_REFUSALS:
                self.failures = 0
                return entry
        self._set_aside.append(entry)
        self._retry_size, self._retry_at = 1, now + self._back_off()
        return None

    def _back_off(self) -> float:
        """Count a failure, and give the seconds to wait: about 1, 2, 4 and so on."""
        self.failures += 1
        seconds = min(2.0 ** min(self.failures - 1, 20), MAX_BACKOFF_SECONDS)
        return seconds * random.uniform(0.8, 1)
