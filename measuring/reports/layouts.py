"""A report as JSON, as CSV, and as CSV in the layout of the EU's Digital Services Act.

None gives a count of flags: in a small language, it would tell whether a waiting audit is one.
"""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, astuple
from typing import Any, Literal, TypeAlias

from upstander.measuring.reports.rates import FIGURES, Rates
from upstander.measuring.reports.report import Report
from upstander.measuring.thresholds import ALL

Layout: TypeAlias = Literal["json", "csv", "dsa"]

_COUNTS = ("verdicts", "audits", "audit_verdicts")
_DSA_COLUMNS = (
    *("Applicability", "Service", "Reporting period", "Section"),
    *("Indicator", "Scope", "Value", "Contextual Information"),
)
_DSA_SECTION = "Use of automated means for content moderation"
_DSA_FIGURES = ("accuracy", "precision", "recall")


def write_report(report: Report, layout: Layout, service: str = "") -> str:
    """`service` is the platform's name, which only the DSA's layout has."""
    if layout == "json":
        return json.dumps(_document(report), indent=2) + "\n"
    return _csv(_dsa_rows(report, service) if layout == "dsa" else _rows(report))


def never_a_formula(text: str) -> str:
    """
    >>> never_a_formula("=1+1"), never_a_formula("1+1")
    ("'=1+1", '1+1')
    """
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _document(report: Report) -> dict[str, Any]:
    return {
        "format": 1,
        "from": report.period.first.isoformat(),
        "to": report.period.last.isoformat(),
        "last_day_included": True,
        "time_zone": "UTC",
        "kept_since": report.kept_since and report.kept_since.isoformat(),
        "notes": report.notes,
        "overall": _fields(report.overall),
        "languages": {name: _fields(rates) for name, rates in report.languages.items()},
    }


def _fields(rates: Rates) -> dict[str, Any]:
    figures = {name: asdict(found) for name, found in rates.figures.items()}
    return _counts(rates) | dict.fromkeys(FIGURES) | figures


def _counts(rates: Rates) -> dict[str, Any]:
    return {name: getattr(rates.counts, name) for name in _COUNTS}


def _rows(report: Report) -> Iterator[Sequence[object]]:
    yield (
        *("first_day_utc", "last_day_utc", "language", *_COUNTS),
        *(name + bound for name in FIGURES for bound in ("", "_low", "_high")),
        "notes",
    )
    for number, (language, rates) in enumerate([(ALL, report.overall), *report.languages.items()]):
        yield (
            *(report.period.first, report.period.last, language, *_counts(rates).values()),
            *(share for name in FIGURES for share in _shares(rates, name)),
            "" if number else " ".join(report.notes),
        )


def _dsa_rows(report: Report, service: str) -> Iterator[Sequence[object]]:
    yield _DSA_COLUMNS
    period = f"{report.period.first}/{report.period.last}"
    for scope, rates in [("Total number", report.overall), *report.languages.items()]:
        for name in _DSA_FIGURES:
            value, low, high = _shares(rates, name)
            counts = rates.counts
            context = (
                f"{f'Estimate, with a 95% interval of {low} to {high}' if value else 'Not known'}, "
                f"from {counts.verdicts} moderators' verdicts, {counts.audit_verdicts} of them on "
                "posts drawn at random. Days are in UTC."
            )
            indicator = f"Accuracy of the automated means - {name.capitalize()}"
            context = " ".join([context, *report.notes * (rates is report.overall)])
            yield "All", service, period, _DSA_SECTION, indicator, scope, value, context


def _shares(rates: Rates, figure: str) -> list[str]:
    found = rates.figures.get(figure)
    return [f"{share:.6f}" for share in astuple(found)] if found else [""] * 3


def _csv(rows: Iterable[Sequence[object]]) -> str:
    table = io.StringIO()
    csv.writer(table).writerows(map(_cell, row) for row in rows)
    return table.getvalue()


def _cell(value: object) -> object:
    """Some spreadsheets split at a semicolon or a tab, and a formula could start after one."""
    if not isinstance(value, str):
        return value
    return never_a_formula(re.sub(r"[;\s\x00-\x1f\x7f-\x9f]+", " ", value))
