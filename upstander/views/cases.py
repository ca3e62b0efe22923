"""How a case looks in a terminal."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from upstander.schemas.decision import Flag, StreamDecision
from upstander.streamer.cases.model import Case, Context
from upstander.streamer.cases.plain_text import readable
from upstander.terminal import safe_text
from upstander.views.decisions import highlighted, review_heading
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
        text = highlighted(*readable(case.text, evidence))
    return Padding(Group(text, *_other_cases(context)), (1, 4), expand=False)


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
    words = safe_text(readable(case.text or "")[0][: 2 * _EXCERPT_LENGTH])
    words.truncate(_EXCERPT_LENGTH, overflow="ellipsis")
    return Text.assemble("  ", words, safe_text(f" ({outcome})"), style="dim")
