"""A period's report: the figures overall and by language, and what its reader must know."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from upstander.measuring.bands import Bands, BandSums
from upstander.measuring.reports.periods import Period, in_words
from upstander.measuring.reports.rates import Rates, rates_of
from upstander.measuring.summary import NO_GROUP

UNKNOWN_LANGUAGE = "und"


@dataclass(frozen=True)
class Report:
    period: Period
    overall: Rates
    languages: Mapping[str, Rates]  # the busiest first
    kept_since: datetime | None
    notes: list[str]


def make_report(
    period: Period,
    by_language: Mapping[str, Bands],
    *,
    kept_since: datetime | None,
    now: datetime,
    settle_seconds: float,
) -> Report:
    """`by_language` has the period's bands for all abuse. Nothing is known before `kept_since`."""
    overall = rates_of(together(*by_language.values()))
    notes = _notes(period, overall, kept_since, now - timedelta(seconds=settle_seconds))
    languages = {name: rates_of(bands) for name, bands in busiest_languages(by_language).items()}
    return Report(period, overall, languages, kept_since, list(notes))


def busiest_languages(by_language: Mapping[str, Bands]) -> dict[str, Bands]:
    """Most flags and audits first. Release 0.1.0 gave no language, so its posts are unknown."""
    named = {name: bands for name, bands in by_language.items() if name != NO_GROUP}
    if NO_GROUP in by_language:
        named[UNKNOWN_LANGUAGE] = together(by_language[NO_GROUP], named.get(UNKNOWN_LANGUAGE, {}))
    order = sorted(named, key=lambda name: (-BandSums.total(named[name].values()).posts, name))
    return {name: named[name] for name in order}


def together(*parts: Bands) -> Bands:
    return {
        band: BandSums.total(part[band] for part in parts if band in part)
        for band in set().union(*parts)
    }


def _notes(
    period: Period, overall: Rates, kept_since: datetime | None, settled: datetime
) -> Iterator[str]:
    counts = overall.counts
    if kept_since and period.start < kept_since:
        yield (
            "The period reaches back beyond what is kept: the records are whole only from "
            f"{in_words(kept_since)}, {kept_since:%H:%M} UTC."
        )
    if period.end > settled:
        yield "The period is not over, or only just, so its figures will still change."
    if not (counts.flags or counts.audits):
        yield "There is no flag or audit from this period."
    if overall.flags_without_audits:
        yield (
            f"Audits were off for {overall.flags_without_audits:,} of the flags. Those count in "
            "precision alone, and the other figures are about the time when audits were on."
        )
    if counts.audit_verdicts < counts.audits / 2:
        yield (
            f"Only {counts.audit_verdicts:,} of {counts.audits:,} audits have a verdict. The "
            "figures take the rest to be like those that have one."
        )
