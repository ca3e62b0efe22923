"""The overall estimates for each language, or for each community."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Literal, TypeAlias

from upstander.measuring.bands import BandSums
from upstander.measuring.estimates import estimate
from upstander.measuring.joining import LedgerEntry
from upstander.measuring.summary import Counts, Summary
from upstander.measuring.thresholds import ALL

Grouping: TypeAlias = Literal["language", "community"]
NO_GROUP = ""


def summarise_groups(entries: Iterable[LedgerEntry], by: Grouping) -> dict[str, Summary]:
    """A summary for each group, over all models, starting with the one that has most flags.

    A post's chance of audit depends on that post alone, so a group's audits are a fair sample of
    that group, and it is estimated just as the whole is.
    """
    alike: Counter[tuple[str, int, float | None, bool | None]] = Counter()
    for entry in entries:
        if (record := entry.decision) and (band := record.bands[ALL]) is not None:
            abusive = verdict.abusive if (verdict := entry.verdict) else None
            alike[getattr(record, by) or NO_GROUP, band, record.audit_chance, abusive] += 1
    groups: dict[str, dict[int, BandSums]] = defaultdict(lambda: defaultdict(BandSums))
    for (name, band, chance, abusive), count in alike.items():
        sums = BandSums.of(chance, abusive).times(count)
        groups[name][band] = BandSums.total([groups[name][band], sums])
    summaries = {
        name: Summary(Counts.of(bands), {ALL: estimate(bands)}) for name, bands in groups.items()
    }
    return dict(sorted(summaries.items(), key=lambda item: (-item[1].counts.flags, item[0])))
