"""A period's report, from the daily sums."""

from datetime import UTC, datetime

from upstander.cases.database import Database
from upstander.cases.totals import complete_since, totals_by
from upstander.measuring.reports.periods import DAY, Period
from upstander.measuring.reports.report import Report, make_report


def report_for(database: Database, period: Period) -> Report:
    return make_report(
        period,
        totals_by(database, "language", period.first, period.last + DAY),
        kept_since=complete_since(database),
        now=datetime.now(UTC),
        settle_seconds=database.settings.settle_seconds,
    )
