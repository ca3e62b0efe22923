"""What `score` prints: a line for each post, for a person or for a program."""

import json
import re
from collections.abc import Sequence

import msgspec
import numpy as np
from msgspec.structs import asdict
from rich.text import Text

from upstander.schemas.post import Post
from upstander.scoring.results import Judgement
from upstander.terminal import out
from upstander.views.decisions import decision_line, passed_line, plain_line

_NOT_ASCII = re.compile(r"[^\0-\x7f]+")


def print_json_lines(posts: Sequence[Post], judged: Judgement) -> None:
    """In ASCII, so that no id can disturb a terminal, and any encoding can hold it."""
    pairs = zip(posts, judged.decisions(), strict=True)
    encoded = (msgspec.json.encode({"id": post.id, **asdict(decision)}) for post, decision in pairs)
    lines = b"\n".join([msgspec.json.format(line, indent=0) for line in encoded]).decode()
    if not lines.isascii():
        lines = _NOT_ASCII.sub(lambda found: json.dumps(found[0])[1:-1], lines)
    print(lines)


def print_lines(posts: Sequence[Post], judged: Judgement) -> None:
    texts = [post.text for post in posts]
    if out.is_terminal:
        out.print(Text("\n").join(map(decision_line, texts, judged.decisions())))
        return
    languages = judged.languages(range(len(posts)))
    lines = list(map(passed_line, texts, judged.score.tolist(), languages))
    allowed = judged.findings.allowed if judged.findings else False
    rows = np.flatnonzero(judged.flagged | judged.unreadable | allowed).tolist()
    for row, decision in zip(rows, judged.decisions(rows), strict=True):
        lines[row] = plain_line(texts[row], decision)
    print("\n".join(lines))
