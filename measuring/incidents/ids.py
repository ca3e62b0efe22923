"""Turning episodes into incidents, whose ids stay the same as they grow and shrink."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import count

from upstander.measuring.incidents.records import PostRecord, Subject, digest
from upstander.measuring.incidents.rules import Rule, episodes, is_mutual, severity
from upstander.schemas.incident import MAX_LISTED, Incident

_EPOCH = datetime.fromtimestamp(0, UTC)


@dataclass(frozen=True)
class PostSeries:
    """The posts that one rule looks at together, and any that their target sent in return."""

    rule: Rule
    subject: Subject
    author: str | None
    posts: Sequence[PostRecord]
    replies: Sequence[PostRecord] = ()

    def holds(self, incident: Incident) -> bool:
        same_author = self.author is None or incident.authors == [self.author]
        return incident.kind == self.rule.kind and same_author


def incidents_of(
    series: PostSeries, known: Sequence[Incident], now: datetime
) -> Iterator[Incident]:
    """The current incidents in a series, given those that were published before.

    1. An episode takes the id of the earliest known incident within a window of it, and supersedes
       any others. With none, its id comes from its people and the window in which it starts.
    2. A known incident that no episode takes is dismissed.
    """
    found = episodes(series.rule, series.posts, in_thread=series.subject.target is None)
    waiting = sorted(
        (one for one in known if one.status != "superseded"), key=lambda one: one.first_at
    )
    matches: list[list[Incident]] = [[] for _ in found]
    for incident in waiting:
        gaps = [_gap(incident, episode) for episode in found]
        if gaps and min(gaps) <= series.rule.seconds:
            matches[gaps.index(min(gaps))].append(incident)
        else:
            yield _dismissed(series, incident)

    used = {one.id for one in waiting}
    ids = [
        matched[0].id if matched else _new_id(series, episode, used)
        for episode, matched in zip(found, matches, strict=True)
    ]
    for name, episode, matched in zip(ids, found, matches, strict=True):
        absorbed = {past for one in matched for past in (one.id, *one.supersedes)}
        yield _describe(series, name, episode, sorted(absorbed - set(ids)), now)
        yield from (one.model_copy(update={"status": "superseded"}) for one in matched[1:])


def _gap(incident: Incident, episode: Sequence[PostRecord]) -> float:
    """The seconds between the two; 0 where they overlap."""
    first, last = incident.first_at.timestamp(), incident.last_at.timestamp()
    return max(first - episode[-1].at, episode[0].at - last, 0)


def _new_id(series: PostSeries, episode: Sequence[PostRecord], used: Collection[str]) -> str:
    window = int(episode[0].at // series.rule.seconds)
    seed = f"{series.rule.kind} {series.subject.key} {window}"
    candidates = (digest(f"{seed} {attempt} {series.author or ''}") for attempt in count())
    return next(name for name in candidates if name not in used)


def _describe(
    series: PostSeries,
    name: str,
    episode: Sequence[PostRecord],
    supersedes: list[str],
    now: datetime,
) -> Incident:
    mutual = is_mutual(series.rule, episode, series.replies)
    return Incident(
        id=name,
        kind=series.rule.kind,
        severity=severity(series.rule, episode, mutual=mutual),
        mutual=mutual,
        target=series.subject.target,
        thread=series.subject.thread,
        first_at=_EPOCH + timedelta(seconds=episode[0].at),
        last_at=_EPOCH + timedelta(seconds=episode[-1].at),
        supersedes=supersedes,
        opened_at=now,
        updated_at=now,
        **_members(series, episode),
    )


def _dismissed(series: PostSeries, incident: Incident) -> Incident:
    left = [post for post in series.posts if _gap(incident, [post]) < 1e-3]
    return incident.model_copy(update={"status": "dismissed", **_members(series, left)})


def _members(series: PostSeries, posts: Sequence[PostRecord]) -> dict[str, object]:
    authors = dict.fromkeys(filter(None, [series.author, *(post.author for post in posts)]))
    return {
        "authors": list(authors)[:MAX_LISTED],
        "post_ids": [post.post_id for post in posts[:MAX_LISTED]],
        "sources": [post.source or None for post in posts[:MAX_LISTED]],
        "posts": len(posts),
    }
