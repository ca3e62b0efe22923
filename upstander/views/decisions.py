"""How decisions look in a terminal. A call for help never looks like abuse."""

from collections.abc import Iterable

from rich.text import Text

from upstander.schemas.classes import abuse_among, calls_for_help, is_abuse
from upstander.schemas.decision import NO_WORDS, Audit, Decision, Flag, Rule, Span
from upstander.terminal import safe_text, visible

EVIDENCE_STYLES = {"abuse": "bold red underline", "help": "bold cyan underline"}
_PASSED = "ok    ", "green"


def highlighted(text: str, evidence: Iterable[Span]) -> Text:
    shown = safe_text(text)
    for span in evidence:
        style = EVIDENCE_STYLES["abuse" if is_abuse(span.class_) else "help"]
        shown.stylize(style, span.start, span.end)
    return shown


def decision_line(text: str, decision: Decision | Flag) -> Text:
    figures = _figures(decision.score, decision.language)
    shown = highlighted(text, decision.evidence)
    return Text.assemble(_outcome(decision), figures, shown, _reasons(decision))


def plain_line(text: str, decision: Decision) -> str:
    """The same with no colours, which is far quicker to make and to print."""
    figures = _figures(decision.score, decision.language)
    return f"{_outcome(decision)[0]}{figures}{visible(text)}{_reasons(decision)}"


def passed_line(text: str, score: float, language: str) -> str:
    """The plain line of a post that was read, and that no class or rule applies to."""
    return f"{_PASSED[0]}{_figures(score, language)}{visible(text)}"


def describe_rule(rule: Rule) -> str:
    if rule.term is not None:
        what = f'{"blocked" if rule.kind == "block" else "allowed"} term "{rule.term}"'
    else:
        whose = "the policy's" if rule.kind == "threshold" else "the model's"
        value = "off" if rule.threshold is None else f"{rule.threshold:.3g}"
        what = f"{whose} {rule.class_} threshold {value}"
    return what if rule.community is None else f"{what} in {rule.community}"


def flag_line(flag: Flag) -> Text:
    return decision_line(f"(post {flag.post_id})" if flag.text is None else flag.text, flag)


def review_heading(item: Flag | Audit | None, post_id: str, language: str | None) -> str:
    """An audit's says nothing of what the model decided."""
    reasons = []
    if isinstance(item, Flag):
        reasons += [f"This person may need help ({need})" for need in _needs_of_help(item)]
        if abuse := abuse_among(item.classes):
            reasons.append(f"Flag for {', '.join(abuse)} ({item.score:.2f})")
        if item.rules:
            reasons.append(f"Rules: {_rules(item)}")
    foreign = f", language {language}" if language not in (None, "en", NO_WORDS) else ""
    return f"{'. '.join(reasons) or 'Audit'}, post {post_id}{foreign}"


def _rules(decision: Decision | Flag) -> str:
    return "; ".join(map(describe_rule, decision.rules))


def _outcome(decision: Decision | Flag) -> tuple[str, str]:
    """A word, and its style."""
    if abuse_among(decision.classes):
        return "flag  ", "bold red"
    if calls_for_help(decision.classes):
        return "help  ", "bold cyan"
    return ("unread", "yellow") if decision.unreadable else _PASSED


def _figures(score: float, language: str | None) -> str:
    return visible(f" {score:.2f}  {language or '':3}  ")


def _reasons(decision: Decision | Flag) -> str:
    reasons = ""
    if decision.classes:
        notes = [*abuse_among(decision.classes), *_needs_of_help(decision)]
        notes += ["unreadable"] * decision.unreadable
        reasons += f"  ({', '.join(notes)})"
    if decision.rules:
        reasons += f"  [{_rules(decision)}]"
    return visible(reasons)


def _needs_of_help(decision: Decision | Flag) -> list[str]:
    """With its own score, which is no part of the overall one."""
    names = (name for name in decision.classes if not is_abuse(name))
    return [f"{name} {decision.scores.get(name, 0):.2f}" for name in names]
