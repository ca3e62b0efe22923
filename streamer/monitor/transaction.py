"""One attempt to change the ledger: read it, join decisions with verdicts, and compare-and-set."""

import logging
from collections.abc import Iterator, Mapping, Sequence

from redis import Redis

from upstander.measuring.incidents.records import decision_key, short_digest
from upstander.measuring.joining import DecisionRecord, LedgerEntry, VerdictRecord
from upstander.measuring.settling import Refusal, Version
from upstander.schemas.decision import Audit, Flag
from upstander.schemas.settings import Settings
from upstander.streamer.monitor import sums
from upstander.streamer.monitor.buckets import HOUR
from upstander.streamer.monitor.messages import ReceivedVerdict
from upstander.streamer.state.compare_and_set import Command, Transaction
from upstander.streamer.state.entries import Entries, decision_seconds
from upstander.streamer.state.histories import Histories
from upstander.streamer.state.keys import horizon, ledger_prefix

log = logging.getLogger(__name__)


class LedgerTransaction:
    def __init__(self, redis: Redis, settings: Settings, now: float) -> None:
        self._now, self._horizon, self._kept = now, horizon(settings), decision_seconds(settings)
        # A rebuild reads back two windows: the window's oldest verdict may name such a decision.
        self._oldest = (now - 2 * self._horizon - HOUR) * 1000
        self._transaction = Transaction(redis)
        self._histories = Histories(self._transaction, settings)
        self._entries = Entries(self._transaction, settings, now)
        self._prefix = ledger_prefix(settings, generation=self._entries.generation)

    def add(
        self,
        decisions: Sequence[Flag | Audit],
        verdicts: Sequence[ReceivedVerdict],
        subjects: Mapping[str, tuple[str, ...]],
    ) -> set[str]:
        """Return the keys of the decisions whose subjects may have a verdict to follow."""
        keys = [decision_key(one.id) for one in decisions]
        records = list(map(DecisionRecord.of, decisions))
        by_id = [(decision_key(one.id), verdict) for one, verdict in verdicts if one.id]
        by_post = [(short_digest(one.post_id or ""), said) for one, said in verdicts if not one.id]
        versions = [
            (short_digest(one.post_id), Version(record.time, key, one.source or ""))
            for one, key, record in zip(decisions, keys, records, strict=True)
        ]
        assigned = self._add_to_histories(versions, by_post)

        entries = self._entries.load([*keys, *dict(by_id), *assigned])
        for key, record in zip(keys, records, strict=True):
            counted = record if record.time >= self._oldest else None
            entries[key] = entries[key].with_decision(counted, subjects.get(key, ()))
        for key, verdict in by_id:
            entries[key] = entries[key].with_verdict(verdict)
        for key, latest in assigned.items():
            if entries[key].decision or entries[key].subjects:
                entries[key] = entries[key]._replace(by_post=latest)
        return {
            key for key, one in entries.items() if (one.by_id or key in assigned) and one.subjects
        }

    def commit(self) -> bool:
        self._histories.save()
        before, changed = self._entries.before, self._entries.save()
        commands = self._transaction.commands
        old = [before[key] for key in changed]
        commands += sums.update(self._prefix, old, changed.values(), self._now, self._horizon)
        for key, entry in changed.items():
            if (
                entry.by_id
                or before[key].decision
                or (entry.decision and entry.decision.audit_chance)
            ):
                commands += self._index(key, before[key], entry)
        commands += self._list_refusals_by_post()
        commands += self._trim_lists()
        return self._transaction.commit()

    def _add_to_histories(
        self, versions: Sequence[tuple[str, Version]], verdicts: Sequence[tuple[str, VerdictRecord]]
    ) -> dict[str, VerdictRecord | None]:
        """Both are paired with their posts. Return what settles each version that might be."""
        histories = self._histories.load([name for name, _ in (*versions, *verdicts)])
        for name, version in versions:
            histories[name] = histories[name].with_version(version)
        for name, verdict in verdicts:
            histories[name] = histories[name].with_verdict(verdict)
        assigned: dict[str, VerdictRecord | None] = {}
        for history in histories.values():
            if history.verdicts:
                assigned |= history.assignments()
        return assigned

    def _index(self, key: str, before: LedgerEntry, after: LedgerEntry) -> Iterator[Command]:
        """The commands that keep a changed entry's places among the audits and the refusals."""
        if after.decision and after.decision.audit_chance:
            yield "ZADD", self._prefix + "audits", after.decision.time // 1000, key
        elif before.decision and before.decision.audit_chance:
            yield "ZREM", self._prefix + "audits", key
        if (verdict := after.by_id) and (verdict, after.decision) != (
            before.by_id,
            before.decision,
        ):
            # One that comes after its decision has left the window finds none, in a rebuild too.
            if not after.decision or verdict.time - after.decision.time > self._horizon * 1000:
                yield "ZADD", self._refused(Refusal.NO_DECISION), verdict.time // 1000, key
            elif before.by_id:
                yield "ZREM", self._refused(Refusal.NO_DECISION), key

    def _list_refusals_by_post(self) -> Iterator[Command]:
        for name, history in self._histories.after.items():
            if not history.verdicts:
                continue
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
        for key in (self._prefix + "audits", *map(self._refused, Refusal)):
            yield "ZREMRANGEBYSCORE", key, "-inf", int(self._now) - self._kept
            yield "EXPIRE", key, self._kept

    def _refused(self, reason: Refusal) -> str:
        return f"{self._prefix}refused:{reason}"
