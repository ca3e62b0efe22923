"""Each decision's `LedgerEntry` in Redis, under its `decision_key`.

An entry that incidents need stays for as long as their flags do. Its decision is no longer read
once the sums that it was added to have expired.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from msgspec import Struct, msgpack

from upstander.measuring.incidents.records import FLAG_RETENTION
from upstander.measuring.joining import DecisionRecord, LedgerEntry, VerdictRecord
from upstander.schemas.decision import Prediction
from upstander.schemas.incident_settings import DAY, HOUR
from upstander.schemas.settings import Settings
from upstander.streamer.state.compare_and_set import Transaction
from upstander.streamer.state.keys import (
    current_generation,
    horizon,
    ledger_prefix,
)
from upstander.streamer.state.tables import LONG_PERIOD, Table, Values, scan

# These are stored as their places here, and any other class by its name.
_CLASSES = (
    "all",
    "insult",
    "threat",
    "identity_attack",
    "sexual_harassment",
    "profanity",
    "self_harm",
)


class _Stored(Struct, array_like=True, omit_defaults=True, gc=False):
    subjects: tuple[str, ...] = ()
    time: int = 0
    hours_kept: int = 0  # from that time; 0 with no decision
    model: str = ""
    classes: tuple[int | str, ...] = ()
    bands: tuple[int | None, ...] = ()
    language: str | None = None
    community: str | None = None
    by_id: VerdictRecord | None = None
    by_post: VerdictRecord | None = None
    audit_chance: float | None = None
    predictions: tuple[Prediction, ...] = ()

    @property
    def kept_until(self) -> float:
        return self.time / 1000 + self.hours_kept * HOUR


_ENCODER = msgpack.Encoder()
_DECODER = msgpack.Decoder(_Stored)


def decision_seconds(settings: Settings) -> int:
    return int(horizon(settings)) + 2 * HOUR  # past the last of a decision's buckets


class Entries(Values[LedgerEntry]):
    def __init__(self, transaction: Transaction, settings: Settings, now: float) -> None:
        self.generation = current_generation(transaction.redis, settings)
        self._now, self._seconds = now, decision_seconds(settings)
        name = ledger_prefix(settings, 2, self.generation) + "decisions"
        self._short = Table(f"{name}:short", min(self._seconds, FLAG_RETENTION.seconds), 2 * DAY)
        longest = max(self._seconds, FLAG_RETENTION.seconds)
        self._long = Table(f"{name}:long", longest, LONG_PERIOD)
        super().__init__(transaction, [self._short, self._long], LedgerEntry())

    def save(self, *, seconds: int | None = None) -> dict[str, LedgerEntry]:
        """Return the entries that changed. Their decisions stay for the window, or `seconds`."""
        changed, seconds = self.changed(), seconds or self._seconds
        self._store({key: self._stored(entry, seconds) for key, entry in changed.items()})
        return changed

    def unlink(self, subjects: Sequence[tuple[str, str]]) -> None:
        """Take each subject out of the entry whose key it is paired with."""
        found = self.read({key for _, key in subjects})
        stored, changed = {key: _DECODER.decode(value) for key, value in found.items()}, {}
        for subject, key in subjects:
            if (one := stored.get(key)) and subject in one.subjects:
                one.subjects = tuple([other for other in one.subjects if other != subject])
                changed[key] = one
        self._store(changed)

    def every(self) -> Iterator[LedgerEntry]:
        seen: set[bytes] = set()
        for part in scan(self._transaction.redis, [self._short, self._long]):
            yield from (self.decode(value) for key, value in part.items() if key not in seen)
            seen.update(part)

    def _store(self, entries: Mapping[str, _Stored]) -> None:
        short, long, empty = dict[str, bytes](), dict[str, bytes](), []
        short_until = self._now + self._short.seconds + HOUR
        for key, one in entries.items():
            if one.subjects:
                long[key] = _ENCODER.encode(one)
            elif one.hours_kept:
                (short if one.kept_until <= short_until else long)[key] = _ENCODER.encode(one)
            elif one.by_id:  # its flag may yet come
                long[key] = _ENCODER.encode(one)
            else:
                empty.append(key)
        self.write(self._short, short)
        self.write(self._long, long)
        self.delete(empty)

    def _stored(self, entry: LedgerEntry, seconds: int) -> _Stored:
        record, by_id, by_post, subjects = entry
        if record is None:
            return _Stored(subjects, by_id=by_id, by_post=by_post)
        time, model, bands, chance, predictions, language, community = record
        age = self._now - time / 1000
        kept = age + (seconds if age < seconds else 2 * HOUR)  # only a rebuild needs one so old
        return _Stored(
            subjects,
            time,
            int(max(kept, seconds) // HOUR) + 1,
            model,
            _numbered(tuple(bands)),
            tuple(bands.values()),
            language,
            community,
            by_id,
            by_post,
            chance,
            predictions,
        )

    def decode(self, value: bytes) -> LedgerEntry:
        one, record = _DECODER.decode(value), None
        if one.hours_kept and self._now < one.kept_until:
            bands = dict(zip(_named(one.classes), one.bands, strict=True))
            audit, groups = (one.audit_chance, one.predictions), (one.language, one.community)
            record = DecisionRecord(one.time, one.model, bands, *audit, *groups)
        return LedgerEntry(record, one.by_id, one.by_post, one.subjects)


@lru_cache
def _numbered(names: tuple[str, ...]) -> tuple[int | str, ...]:
    return tuple(_CLASSES.index(name) if name in _CLASSES else name for name in names)


@lru_cache
def _named(classes: tuple[int | str, ...]) -> tuple[str, ...]:
    return tuple(_CLASSES[one] if isinstance(one, int) else one for one in classes)
