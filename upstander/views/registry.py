"""What the `models` and `policy` commands print."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from rich.table import Table

from upstander.terminal import err, out, safe_text

if TYPE_CHECKING:
    from upstander.registry.promotion.losses import Finding
    from upstander.schemas.policy import Policy

_SHOWN = 3
_POST_LENGTH = 160


def threshold_text(name: str, thresholds: Mapping[str, float | None]) -> str:
    threshold = thresholds.get(name)
    return f"{name}=off" if threshold is None else f"{name}={threshold:.4g}"


def print_overrides(policy: "Policy", classes: Sequence[str]) -> None:
    """Say which of a model's thresholds the policy overrides, and where."""
    sections = {where: one.thresholds_for(classes) for where, one in policy.sections.items()}
    for name in classes:
        places = [
            threshold_text(name, thresholds) + (f" in {community}" if community else "")
            for community, thresholds in sections.items()
            if name in thresholds
        ]
        if places:
            more = f", and {len(places) - _SHOWN:,} more" * (len(places) > _SHOWN)
            shown = ", ".join(places[:_SHOWN])
            err.print(safe_text(f"The policy overrides {name}: {shown}{more}."))


def print_finding(finding: "Finding") -> None:
    err.print(safe_text(f"{'Loss' if finding.is_loss else 'Note'}: {finding.sentence}"))
    for post in finding.posts[:_SHOWN]:
        err.print(safe_text(f"    {post[:_POST_LENGTH]}{'…' * (len(post) > _POST_LENGTH)}"))
    if len(finding.posts) > _SHOWN:
        err.print(f"    and {len(finding.posts) - _SHOWN:,} more")


def print_history(headings: Sequence[str], rows: Iterable[tuple[datetime, Sequence[str]]]) -> None:
    table = Table("when (UTC)", *headings, box=None, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    for when, cells in rows:
        table.add_row(f"{when:%Y-%m-%d %H:%M:%S}", *map(safe_text, cells))
    out.print(table)
