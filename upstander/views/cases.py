"""How a case looks in a terminal."""

from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from upstander.cases.model import Case, Context
from upstander.schemas.decision import Flag, Span, StreamDecision
from upstander.terminal import safe_text
from upstander.views.decisions import EVIDENCE_STYLES, highlighted, review_heading
from upstander.views.incidents import incident_line

_EXCERPT_LENGTH = 60


def case_heading(case: Case, context: Context) -> RenderableType:
    heading = safe_text(review_heading(case.decision, case.post_id, case.language))
    heading.stylize("bold")
    lines = [heading]
    if about := _people(case.decision) if case.decision else "":
        lines.append(safe_text(about))
    if context.incident:
        lines.append(incident_line(context.incident.incident))
    lines += (safe_text(f"Note from {note.by}: {note.text}") for note in case.notes)
    return Group(*lines)


def case_body(case: Case, context: Context) -> RenderableType:
    """All of it is indented, so that no post can pass for a heading."""
    if case.text is None:
        text = Text("(no text here; look the post up by its id)")
    else:
        evidence = case.decision.evidence if isinstance(case.decision, Flag) else ()
        text = _as_read(case.text, evidence)
    return Padding(Group(text, *_other_cases(context)), (1, 4), expand=False)


def _as_read(text: str, evidence: Sequence[Span] = ()) -> Text:
    if "<" not in text and "&" not in text:
        return highlighted(text, evidence)
    from upstander.cases.readable import readable  # slow to import

    pieces = readable(text, evidence).pieces
    return Text.assemble(
        *((safe_text(one.text).plain, EVIDENCE_STYLES.get(one.mark or "", "")) for one in pieces)
    )


def _people(post: StreamDecision) -> str:
    targets = ", ".join(filter(None, (post.target, *post.other_targets)))
    parts = {"From": post.author, "To": targets, "Thread": post.thread, "Community": post.community}
    return "  ".join(f"{word}: {name}" for word, name in parts.items() if name)


def _other_cases(context: Context) -> Iterator[Text]:
    seen: set[str] = set()
    for title, cases in (
        ("From the same author", context.by_author),
        ("To the same person", context.to_target),
        ("In the same thread", context.in_thread),
    ):
        if new := [one for one in cases if one.id not in seen]:
            seen.update(one.id for one in new)
            yield Text(f"\n{title}:", "dim")
            yield from map(_excerpt, new)


def _excerpt(case: Case) -> Text:
    outcome = (", ".join(case.verdict.classes) or "harmless") if case.verdict else "waiting"
    words = _as_read(case.text or "")[: 2 * _EXCERPT_LENGTH]
    words.truncate(_EXCERPT_LENGTH, overflow="ellipsis")
    return Text.assemble("  ", words, safe_text(f" ({outcome})"), style="dim")
