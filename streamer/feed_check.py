"""What a feed's mapping makes of a sample of its messages, in words."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal

from upstander.schemas.feed import OPTIONAL_PARTS
from upstander.schemas.records import Record
from upstander.schemas.settings import Settings
from upstander.scoring.feeds.parts import dropped_parts
from upstander.streamer.decoding import decode


def check_feed(
    topic: str, sample: Iterable[Record], settings: Settings
) -> tuple[Literal["ok", "note", "fail"], str]:
    """Whether the mapping works on these messages of the topic, and what it finds in them."""
    decoded = decode(sample, settings)
    posts, passed_over, failures = decoded.posts, len(decoded.passed_over), decoded.failures
    if not (total := len(posts) + passed_over + len(failures)):
        return "note", f"{topic} has no messages to try the mapping on."
    found = Counter(part for post in posts for part in OPTIONAL_PARTS if getattr(post, part))
    summary = f"{len(posts)} of {topic}'s latest {total} messages are posts"
    summary += "".join(f"; {count} with {part}" for part, count in found.most_common())
    summary += f"; {passed_over} other events are passed over." if passed_over else "."
    if failures:
        [(usual, _)] = Counter(failure.detail for failure in failures).most_common(1)
        advice = f"{summary} The usual fault is “{usual}”; see the feed settings."
        return "fail" if len(failures) >= len(posts) else "note", advice
    if not posts:
        return "fail", f"{summary} Nothing would be judged; check the feed's preset, root and when."
    if dropped := dropped_parts(posts):
        losses = ", ".join(f"{part} in {count}" for part, count in dropped.most_common())
        return "note", f"{summary} Unreadable values are dropped: {losses}."
    return "ok", summary
