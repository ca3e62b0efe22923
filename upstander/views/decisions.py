"""How decisions look in a terminal."""

from collections.abc import Iterable

from rich.text import Text

from upstander.schemas.decision import Decision, Flag, Span
from upstander.terminal import safe_text

_FLAG = Text("flag  ", "bold red")


def highlighted(text: str, evidence: Iterable[Span]) -> Text:
    shown = safe_text(text)
    for span in evidence:
        shown.stylize("bold red underline", span.start, span.end)
    return shown


def decision_line(text: str, decision: Decision) -> Text:
    if decision.flagged:
        return _line(_FLAG, text, decision)
    outcome = Text("unread", "yellow") if decision.unreadable else Text("ok    ", "green")
    return _line(outcome, text, decision)


def flag_line(flag: Flag) -> Text:
    return _line(_FLAG, f"(post {flag.post_id})" if flag.text is None else flag.text, flag)


def _line(outcome: Text, text: str, decision: Decision | Flag) -> Text:
    line = Text.assemble(outcome, f" {decision.score:.2f}  ", highlighted(text, decision.evidence))
    if decision.classes:
        line.append("  ").append(safe_text(f"({', '.join(decision.classes)})"))
    return line
