"""Turning episodes into incidents, whose ids stay the same as they grow and shrink."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import count

from upstander.measuring.incidents.records import PostRecord
from upstander.measuring.incidents.rules import first_distinct, is_mutual, severity
from upstander.measuring.incidents.series import Episode, PostSeries
from upstander.schemas.digests import digest
from upstander.schemas.incident import MAX_LISTED, Incident

_EPOCH = datetime.fromtimestamp(0, UTC)


def incidents_of(
    series: PostSeries,
    replies: Sequence[PostRecord],
    known: Iterable[Incident],
    now: datetime,
    is_affected: Callable[[float, float], bool],
) -> Iterator[Incident]:
    """The current incidents in a series, given those that were published before.

    1. An episode takes the id of the earliest known incident within a window of it, and supersedes
       any others. With none, its id comes from its people and the window in which it starts.
    2. A known incident that no episode takes is dismissed.

    `replies` are what the target sent in return. Any incident is left out unless `is_affected` by
    its first and last times, as they were or as they are: it changed only as old posts expired.
    """
    found = series.episodes()
    waiting = sorted(
        (one for one in known if one.status != "superseded"), key=lambda one: one.first_at
    )
    matches: list[list[Incident]] = [[] for _ in found]
    for incident in waiting:
        times = _times(incident)
        gaps = [_gap(times, episode) for episode in found]
        if gaps and min(gaps) <= series.rule.seconds:
            matches[gaps.index(min(gaps))].append(incident)
        elif is_affected(*times):
            yield _dismissed(series, incident)

    used = {one.id for one in waiting}
    ids = [
        matched[0].id if matched else _new_id(series, episode, used)
        for episode, matched in zip(found, matches, strict=True)
    ]
    for name, episode, matched in zip(ids, found, matches, strict=True):
        touched = [one for one in matched if is_affected(*_times(one))]
        if is_affected(episode.first.at, episode.last.at) or (touched and touched[0].id == name):
            absorbed = {past for one in matched for past in (one.id, *one.supersedes)}
            yield _describe(series, replies, name, episode, sorted(absorbed - set(ids)), now)
        superseded = (one for one in touched if one.id != name)
        yield from (one.model_copy(update={"status": "superseded"}) for one in superseded)


def _times(incident: Incident) -> tuple[float, float]:
    return incident.first_at.timestamp(), incident.last_at.timestamp()


def _gap(times: tuple[float, float], episode: Episode) -> float:
    """The seconds between the two; 0 where they overlap."""
    return max(times[0] - episode.last.at, episode.first.at - times[1], 0)


def _new_id(series: PostSeries, episode: Episode, used: Collection[str]) -> str:
    window = int(episode.first.at // series.rule.seconds)
    seed = f"{series.rule.kind} {digest(series.subject.name)} {window}"
    candidates = (digest(f"{seed} {attempt} {series.author or ''}") for attempt in count())
    return next(name for name in candidates if name not in used)


def _describe(
    series: PostSeries,
    replies: Sequence[PostRecord],
    name: str,
    episode: Episode,
    supersedes: list[str],
    now: datetime,
) -> Incident:
    posts = series.posts_of(episode)
    mutual = is_mutual(series.rule, posts, replies)
    return Incident(
        id=name,
        kind=series.rule.kind,
        severity=severity(series.rule, posts, threat=series.has_threat(episode), mutual=mutual),
        mutual=mutual,
        target=series.subject.target,
        thread=series.subject.thread,
        first_at=_EPOCH + timedelta(seconds=episode.first.at),
        last_at=_EPOCH + timedelta(seconds=episode.last.at),
        supersedes=supersedes,
        opened_at=now,
        updated_at=now,
        **_members(series, posts),
    )


def _dismissed(series: PostSeries, incident: Incident) -> Incident:
    first, last = _times(incident)
    left = series.posts_between(first - 1e-3, last + 1e-3)
    return incident.model_copy(update={"status": "dismissed", **_members(series, left)})


def _members(series: PostSeries, posts: Sequence[PostRecord]) -> dict[str, object]:
    named = (post.author for post in posts if post.author)
    return {
        "authors": [series.author] if series.author else first_distinct(named, MAX_LISTED),
        "post_ids": [post.post_id for post in posts[:MAX_LISTED]],
        "sources": [post.source or None for post in posts[:MAX_LISTED]],
        "posts": len(posts),
    }
