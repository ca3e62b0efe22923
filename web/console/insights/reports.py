"""The report for any period: on a page, and as a download."""

from datetime import UTC, datetime
from typing import cast, get_args

from starlette.responses import Response

from upstander.cases.figures import report_for
from upstander.measuring.reports.layouts import Layout, write_report
from upstander.measuring.reports.periods import DAY, Period, read_period
from upstander.schemas.errors import UpstanderError
from upstander.web.console.access.roles import Role
from upstander.web.console.insights.figures import WORDING, Row
from upstander.web.console.pages import Page, Refused, Visit
from upstander.web.console.wording import language_name

_ENDINGS = {"json": ".json", "csv": ".csv", "dsa": "-dsa.csv"}


def show_report(visit: Visit) -> Response:
    try:
        period = _period(visit)
    except UpstanderError as error:
        typed = {name: visit.query.get(name, "") for name in ("from", "to")}
        return visit.render(
            "insights/report.html", 400, problem=str(error), asked=typed, report=None
        )
    report = report_for(visit.store, period)
    rows = [Row(language_name(code), None, rates) for code, rates in report.languages.items()]
    return visit.render(
        "insights/report.html",
        **WORDING,
        asked={"from": period.first, "to": period.last},
        report=report,
        rows=[Row("All languages", None, report.overall), *rows],
    )


def download_report(visit: Visit) -> Response:
    if (layout := visit.query.get("layout", "csv")) not in get_args(Layout):
        raise Refused("A report comes as csv, json or dsa.", 400)
    try:
        period = _period(visit)
    except UpstanderError as error:
        raise Refused(str(error), 400) from None
    report, service = report_for(visit.store, period), visit.query.get("service", "")
    name = f"upstander-{period.first}-to-{period.last}{_ENDINGS[layout]}"
    return Response(
        write_report(report, cast(Layout, layout), service),
        media_type="application/json" if layout == "json" else "text/csv",
        headers={"Content-Disposition": f'attachment; filename="{name}"'},
    )


def _period(visit: Visit) -> Period:
    """With no dates, it is last month."""
    today = datetime.now(UTC).date()
    if not visit.query.keys() & {"from", "to"}:
        last = today.replace(day=1) - DAY
        return Period(last.replace(day=1), last)
    return read_period(visit.query.get("from", ""), visit.query.get("to", ""), today)


PAGES = (
    Page("/insights/report", show_report, role=Role.MODERATOR),
    Page("/insights/download", download_report, role=Role.MODERATOR),
)
