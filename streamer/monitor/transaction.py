"""One attempt to change the ledger: read it, join decisions with verdicts, and compare-and-set."""

import logging
from collections.abc import Iterator, Sequence

from pydantic import TypeAdapter
from redis import Redis

from upstander.measuring.joining import DecisionRecord, LedgerEntry, VerdictRecord, milliseconds
from upstander.measuring.settling import Refusal, Version
from upstander.schemas.decision import Audit, Flag
from upstander.schemas.settings import Settings
from upstander.streamer.compare_and_set import Command, JsonValues, commit
from upstander.streamer.monitor import sums
from upstander.streamer.monitor.buckets import HOUR
from upstander.streamer.monitor.keys import generation_prefix, horizon
from upstander.streamer.monitor.messages import ReceivedVerdict
from upstander.streamer.post_histories import history_name, post_histories

log = logging.getLogger(__name__)

_ENTRY = TypeAdapter(LedgerEntry)


def stored_entries(redis: Redis, settings: Settings, prefix: str) -> JsonValues[LedgerEntry]:
    seconds = int(horizon(settings)) + 2 * HOUR  # past the last of a decision's buckets
    return JsonValues(redis, prefix + "decision:", _ENTRY, LedgerEntry(), seconds)


class LedgerTransaction:
    def __init__(self, redis: Redis, settings: Settings, now: float) -> None:
        self._redis, self._now, self._horizon = redis, now, horizon(settings)
        self._prefix = generation_prefix(redis, settings)
        self._histories = post_histories(redis, settings)
        self._entries = stored_entries(redis, settings, self._prefix)

    def add(
        self, decisions: Sequence[Flag | Audit], verdicts: Sequence[ReceivedVerdict]
    ) -> set[str]:
        """Return those of the messages' post ids that any verdict has named."""
        by_id = [(message.id, verdict) for message, verdict in verdicts if message.id]
        by_post = [(one.post_id or "", verdict) for one, verdict in verdicts if not one.id]
        named = self._add_to_histories(decisions, by_post)
        self._add_to_entries(decisions, by_id)
        return named

    def commit(self) -> bool:
        entries = self._entries
        changed = entries.changed()
        changes = [(entries.before[name], entries.after[name]) for name in changed]
        commands = [
            *sums.update(self._prefix, changes, self._now, self._horizon),
            *(command for name in changed for command in self._index(name)),
            *self._list_refusals_by_post(),
            *self._trim_lists(),
        ]
        return commit(self._redis, [*self._histories.updates(), *entries.updates()], commands)

    def _add_to_histories(
        self, decisions: Sequence[Flag | Audit], verdicts: Sequence[tuple[str, VerdictRecord]]
    ) -> set[str]:
        post_ids = [*(one.post_id for one in decisions), *(post_id for post_id, _ in verdicts)]
        names = {post_id: history_name(post_id) for post_id in post_ids}
        histories = self._histories.load(names.values())
        for decision in decisions:
            name = names[decision.post_id]
            histories[name] = histories[name].with_version(Version.of(decision))
        for post_id, verdict in verdicts:
            histories[names[post_id]] = histories[names[post_id]].with_verdict(verdict)
        return {post_id for post_id, name in names.items() if histories[name].verdicts}

    def _add_to_entries(
        self, decisions: Sequence[Flag | Audit], verdicts: Sequence[tuple[str, VerdictRecord]]
    ) -> None:
        # A rebuild reads back two windows: the window's oldest verdict may name such a decision.
        oldest = (self._now - 2 * self._horizon - HOUR) * 1000
        decisions = [one for one in decisions if milliseconds(one) >= oldest]
        verdicts = [(name, verdict) for name, verdict in verdicts if verdict.time >= oldest]
        assigned: dict[str, VerdictRecord | None] = {}
        for history in self._histories.after.values():
            assigned |= history.assignments() if history.verdicts else {}

        entries = self._entries.load([*(one.id for one in decisions), *dict(verdicts), *assigned])
        for decision in decisions:
            entries[decision.id] = entries[decision.id].with_decision(DecisionRecord.of(decision))
        for name, verdict in verdicts:
            entries[name] = entries[name].with_verdict(verdict)
        for name, latest in assigned.items():
            if entries[name].decision:
                entries[name] = entries[name]._replace(by_post=latest)

    def _index(self, name: str) -> Iterator[Command]:
        """The commands that keep a changed entry's places among the audits and the refusals."""
        before, after = self._entries.before[name], self._entries.after[name]
        if after.decision and after.decision.audit_chance:
            yield "ZADD", self._prefix + "audits", after.decision.time // 1000, name
        elif before.decision and before.decision.audit_chance:
            yield "ZREM", self._prefix + "audits", name
        if verdict := after.by_id:
            # One that comes after its decision has left the window finds none, in a rebuild too.
            if not after.decision or verdict.time - after.decision.time > self._horizon * 1000:
                yield "ZADD", self._refused(Refusal.NO_DECISION), verdict.time // 1000, name
            elif before.by_id:
                yield "ZREM", self._refused(Refusal.NO_DECISION), name
        if after.decision and after.decision.time < (self._now - self._entries.seconds) * 1000:
            yield "EXPIRE", f"{self._prefix}decision:{name}", 2 * HOUR  # only a rebuild needs it

    def _list_refusals_by_post(self) -> Iterator[Command]:
        for name, history in self._histories.after.items():
            earlier = self._histories.before[name].outcomes()
            for verdict, outcome in history.outcomes().items():
                member, was = f"{name} {verdict.partition} {verdict.offset}", earlier.get(verdict)
                if isinstance(was, Refusal) and was != outcome:
                    yield "ZREM", self._refused(was), member
                if isinstance(outcome, Refusal):
                    yield "ZADD", self._refused(outcome), verdict.time // 1000, member
                if outcome is Refusal.AMBIGUOUS and was != outcome:
                    log.warning(
                        "Refused the verdict at partition %d, offset %d: it could mean several "
                        "posts. Send it again with the decision's `id`, or the post's `source`.",
                        verdict.partition,
                        verdict.offset,
                    )

    def _trim_lists(self) -> Iterator[Command]:
        kept = self._entries.seconds
        for key in (self._prefix + "audits", *map(self._refused, Refusal)):
            yield "ZREMRANGEBYSCORE", key, "-inf", int(self._now) - kept
            yield "EXPIRE", key, kept

    def _refused(self, reason: Refusal) -> str:
        return f"{self._prefix}refused:{reason}"
