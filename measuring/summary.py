"""A window's sums as counts and estimates, by model and class, or by language or community."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from upstander.measuring.bands import UNFLAGGED, Bands, BandSums
from upstander.measuring.case_records import UNMATCHED, BandKey, CaseRecord
from upstander.measuring.estimates import Interval, estimate
from upstander.measuring.thresholds import ALL

Grouping: TypeAlias = Literal["language", "community"]
NO_GROUP = ""


@dataclass(frozen=True)
class Counts:
    """Decisions, each counted once. An audited flag is among both the flags and the audits."""

    flags: int = 0
    audits: int = 0
    verdicts: int = 0
    audit_verdicts: int = 0

    @classmethod
    def of(cls, bands: Bands) -> "Counts":
        total = BandSums.total(bands.values())
        flags = sum(sums.posts for band, sums in bands.items() if band not in UNFLAGGED)
        return cls(flags, total.audits, total.reviewed, total.reviewed_audits)


@dataclass(frozen=True)
class Summary:
    """`estimates[class][figure]`, with `ALL` first. One with too few verdicts is absent."""

    counts: Counts
    estimates: dict[str, dict[str, Interval]]


def summarise(totals: Mapping[BandKey, BandSums]) -> dict[str, Summary]:
    """A summary for each model, and under `ALL`, for all of them together."""
    entries: dict[str, list[tuple[BandKey, BandSums]]] = defaultdict(list)
    for key, sums in sorted(totals.items()):
        entries[key.model].append((key, sums))
    each = {model: _summary(own) for model, own in entries.items()}
    together = next(iter(each.values())) if len(each) == 1 else _summary(sorted(totals.items()))
    return {ALL: together} | each


def summarise_groups(cases: Iterable[CaseRecord], by: Grouping) -> dict[str, Summary]:
    """A summary for each group, over all models, starting with the one that has most flags.

    A post's chance of audit depends on that post alone, so a group's audits are a fair sample of
    that group, and it is estimated just as the whole is.
    """
    alike: Counter[tuple[str, int, float | None, bool | None]] = Counter()
    for decision, verdict in cases:
        if (band := decision.bands[ALL]) is not None:
            abusive = verdict.abusive if verdict else None
            alike[getattr(decision, by) or NO_GROUP, band, decision.audit_chance, abusive] += 1
    groups: dict[str, dict[int, BandSums]] = defaultdict(lambda: defaultdict(BandSums))
    for (name, band, chance, abusive), count in alike.items():
        sums = BandSums.of(chance, abusive).times(count)
        groups[name][band] = BandSums.total([groups[name][band], sums])
    summaries = {
        name: Summary(Counts.of(bands), {ALL: estimate(bands)}) for name, bands in groups.items()
    }
    return dict(sorted(summaries.items(), key=lambda item: (-item[1].counts.flags, item[0])))


def bands_by_class(entries: Iterable[tuple[BandKey, BandSums]]) -> dict[str, Bands]:
    """The models' bands together, with `ALL` first. A class that can't be judged has none."""
    classes: dict[str, dict[int, BandSums]] = {ALL: {}}
    for key, sums in entries:
        bands = classes.setdefault(key.class_, {})
        bands[key.band] = BandSums.total([sums, bands.get(key.band, BandSums())])
    # Where moderators use other names than the model's, every class would look always wrong.
    names = BandSums.total(classes.pop(UNMATCHED, {}).values())
    comparable = names.abusive <= names.reviewed / 2
    return {name: bands if comparable or name == ALL else {} for name, bands in classes.items()}


def _summary(entries: list[tuple[BandKey, BandSums]]) -> Summary:
    classes = bands_by_class(entries)
    estimates = {name: estimate(bands) for name, bands in classes.items()}
    return Summary(Counts.of(classes[ALL]), estimates)
