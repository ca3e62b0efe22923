"""A window's sums as counts and estimates, by model and class."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from upstander.measuring.bands import UNFLAGGED, Bands, BandSums
from upstander.measuring.estimates import Interval, estimate
from upstander.measuring.joining import UNMATCHED, BandKey
from upstander.measuring.thresholds import ALL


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
