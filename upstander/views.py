"""How decisions look in a terminal."""

from collections.abc import Iterable

from rich.text import Text

from schemas.decision import Decision, Span
from upstander.terminal import inert


def highlighted(text: str, evidence: Iterable[Span]) -> Text:
    shown = inert(text)
    for span in evidence:
        shown.stylize("bold red underline", span.start, span.end)
    return shown


def decision_line(text: str, decision: Decision) -> Text:
    if decision.flagged:
        outcome = Text("flag  ", "bold red")
    else:
        outcome = Text("unread", "yellow") if decision.unreadable else Text("ok    ", "green")
    line = Text.assemble(outcome, f" {decision.score:.2f}  ", highlighted(text, decision.evidence))
    if decision.classes:
        line.append("  ").append(inert(f"({', '.join(decision.classes)})"))
    return line
