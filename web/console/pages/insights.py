"""How are we doing: the error rates over time, the backlog, and the report for any period.

The overview shows no count of flags, since a small one could tell whether an audit was flagged.
"""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any, NamedTuple, cast, get_args
from urllib.parse import urlencode

from starlette.responses import Response

from upstander.cases.backlog import backlog
from upstander.cases.database import Database
from upstander.cases.error_rates import report_for
from upstander.cases.totals import daily_totals, totals, totals_by_language
from upstander.measuring import transparency_reports as reports
from upstander.measuring.estimates import bands_by_class
from upstander.measuring.periods import DAY, Period, read_period
from upstander.measuring.thresholds import ALL
from upstander.measuring.transparency_reports import Layout, Rates, rates_of
from upstander.schemas.errors import UpstanderError, safe_reason
from upstander.web.console.charts import Chart, chart_of
from upstander.web.console.request import PageRequest
from upstander.web.console.wording import class_label, language_name, short_period
from upstander.web.errors import Refused

_CHARTED = ("recall", "precision", "false_alarm_rate")
_MOST_LANGUAGES = 6

_ENDINGS = {"json": ".json", "csv": ".csv", "dsa": "-dsa.csv"}


class Row(NamedTuple):
    """Of a table of rates."""

    title: str
    link: str | None
    rates: Rates


class Span(NamedTuple):
    title: str
    days: int
    step_days: int
    step: str


SPANS = {
    "7": Span("7 days", 7, 1, "each day"),
    "28": Span("4 weeks", 28, 2, "every two days"),
    "84": Span("12 weeks", 84, 7, "each week"),
    "364": Span("52 weeks", 364, 28, "every four weeks"),
}


@dataclass(frozen=True)
class _View:
    """What the reader has chosen to see."""

    span: Span
    class_: str = ALL
    language: str | None = None

    @property
    def chosen(self) -> str:
        names = [class_label(self.class_)] * (self.class_ != ALL)
        return " in ".join(names + [language_name(self.language)] * bool(self.language))

    def link(self, **changes: object) -> str:
        now = {"days": self.span.days, "class": self.class_, "language": self.language}
        wanted = {key: value for key, value in (now | changes).items() if value not in (None, ALL)}
        return f"/insights?{urlencode(wanted)}"


def show_overview(request: PageRequest) -> Response:
    query, store, now = request.query, request.store, datetime.now(UTC)
    span = SPANS.get(query.get("days", ""), SPANS["28"])
    view = _View(span, query.get("class") or ALL, query.get("language") or None)
    period = Period.ending(now.date(), span.days)
    days = period.first, period.last + DAY

    by_class = bands_by_class(sorted(totals(store, *days, language=view.language).items()))
    whole, steps = rates_of(by_class.get(view.class_, {})), _steps(store, view, period)
    classes = [
        Row(class_label(name), view.link(**{"class": name}), rates_of(bands))
        for name, bands in by_class.items()
        if name != ALL and bands
    ]
    # The totals by language are for all abuse, so they would mislead under one class's charts.
    spoken = (
        reports.busiest_languages(totals_by_language(store, *days)) if view.class_ == ALL else {}
    )
    links = {code: view.link(language=code) for code in spoken.keys() - {reports.UNKNOWN_LANGUAGE}}
    languages = [
        Row(language_name(code), links.get(code), rates_of(bands))
        for code, bands in islice(spoken.items(), _MOST_LANGUAGES)
    ]
    target = request.settings.false_alarm_target if view.class_ == ALL else None
    return request.render(
        "insights/overview.html",
        **_trial(request),
        view=view,
        spans=SPANS.values(),
        period=period,
        whole=whole,
        needed=[whole.more_audits(name) for name in _CHARTED],
        target=target,
        charts=_charts(steps, target),
        steps=[Row(short_period(step), None, rates) for step, rates in reversed(steps.items())],
        classes=classes,
        languages=languages,
        more_languages=len(spoken) - len(languages),
        backlog=backlog(store),
        now=now,
    )


def _steps(store: Database, view: _View, period: Period) -> dict[Period, Rates]:
    days = period.first, period.last + DAY
    daily = daily_totals(store, *days, class_=view.class_, language=view.language)
    found = {}
    for step in period.steps(view.span.step_days):
        entries = (entry for day in step.days for entry in daily.get(day, {}).items())
        found[step] = rates_of(bands_by_class(entries).get(view.class_, {}))
    return found


def _charts(steps: dict[Period, Rates], target: float | None) -> dict[str, Chart]:
    return {
        name: chart_of(
            [(step, rates.figures.get(name)) for step, rates in steps.items()],
            target if name == "false_alarm_rate" else None,
        )
        for name in _CHARTED
    }


def _trial(request: PageRequest) -> dict[str, Any]:
    outcome = request.console.models.trial(request.store)
    pending = not outcome.done()
    error = None if pending else outcome.exception()
    return {
        "trial": None if pending or error else outcome.result(),
        "trial_pending": pending,
        "trial_problem": safe_reason(error) if isinstance(error, Exception) else None,
        "window": timedelta(days=request.console.models.trial_days),
    }


def show_report(request: PageRequest) -> Response:
    try:
        period = _report_period(request)
    except Refused as error:
        typed = {name: request.query.get(name, "") for name in ("from", "to")}
        return request.render("insights/report.html", 400, problem=error, asked=typed, report=None)
    report = report_for(request.store, period)
    rows = [Row(language_name(code), None, rates) for code, rates in report.languages.items()]
    return request.render(
        "insights/report.html",
        asked={"from": period.first, "to": period.last},
        report=report,
        rows=[Row("All languages", None, report.overall), *rows],
    )


def download_report(request: PageRequest) -> Response:
    if (layout := request.query.get("layout", "csv")) not in get_args(Layout):
        raise Refused("A report comes as csv, json or dsa.")
    period = _report_period(request)
    report, service = report_for(request.store, period), request.query.get("service", "")
    name = f"upstander-{period.first}-to-{period.last}{_ENDINGS[layout]}"
    return Response(
        reports.write_report(report, cast(Layout, layout), service),
        media_type="application/json" if layout == "json" else "text/csv",
        headers={"Content-Disposition": f'attachment; filename="{name}"'},
    )


def _report_period(request: PageRequest) -> Period:
    """With no dates, it is last month."""
    today = datetime.now(UTC).date()
    if not request.query.keys() & {"from", "to"}:
        last = today.replace(day=1) - DAY
        return Period(last.replace(day=1), last)
    try:
        return read_period(request.query.get("from", ""), request.query.get("to", ""), today)
    except UpstanderError as error:
        raise Refused(str(error)) from None
