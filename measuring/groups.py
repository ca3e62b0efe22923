"""The overall estimates for each language, or for each community."""

from collections import defaultdict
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
    groups: dict[str, dict[int, BandSums]] = defaultdict(lambda: defaultdict(BandSums))
    for entry in entries:
        if (record := entry.decision) and (band := record.bands[ALL]) is not None:
            bands, verdict = groups[getattr(record, by) or NO_GROUP], entry.verdict
            sums = BandSums.of(record.audit_chance, verdict.abusive if verdict else None)
            bands[band] = BandSums.total([bands[band], sums])
    summaries = {
        name: Summary(Counts.of(bands), {ALL: estimate(bands)}) for name, bands in groups.items()
    }
    return dict(sorted(summaries.items(), key=lambda item: (-item[1].counts.flags, item[0])))
