"""Giving episodes their ids, so that an incident stays itself while it changes."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import count

from upstander.measuring.incidents.rules import Rule, episodes, is_mutual, severity
from upstander.measuring.incidents.sightings import Sighting, Subject, digest
from upstander.schemas.incident import MOST_LISTED, Incident

_EPOCH = datetime.fromtimestamp(0, UTC)


@dataclass(frozen=True)
class Track:
    """The posts that one rule looks at together, and any that their target sent in return."""

    rule: Rule
    subject: Subject
    author: str | None
    posts: Sequence[Sighting]
    replies: Sequence[Sighting] = ()

    def holds(self, incident: Incident) -> bool:
        same_author = self.author is None or incident.authors == [self.author]
        return incident.kind == self.rule.kind and same_author


def incidents_of(track: Track, known: Sequence[Incident], now: datetime) -> Iterator[Incident]:
    """The track's incidents as they now are, given those that were announced before.

    1. An episode takes the id of the earliest known incident within a window of it, and supersedes
       any others. With none, its id comes from its people and the window in which it starts.
    2. A known incident that no episode takes is dismissed.
    """
    found = episodes(track.rule, track.posts, in_thread=track.subject.target is None)
    waiting = sorted(
        (one for one in known if one.status != "superseded"), key=lambda one: one.first_at
    )
    takers: list[list[Incident]] = [[] for _ in found]
    for incident in waiting:
        gaps = [_gap(incident, episode) for episode in found]
        if gaps and min(gaps) <= track.rule.seconds:
            takers[gaps.index(min(gaps))].append(incident)
        else:
            yield _dismissed(track, incident)

    used = {one.id for one in waiting}
    ids = [
        taken[0].id if taken else _new_id(track, episode, used)
        for episode, taken in zip(found, takers, strict=True)
    ]
    for name, episode, taken in zip(ids, found, takers, strict=True):
        absorbed = {one.id for one in taken} | {past for one in taken for past in one.supersedes}
        yield _describe(track, name, episode, sorted(absorbed - set(ids)), now)
        yield from (one.model_copy(update={"status": "superseded"}) for one in taken[1:])


def _gap(incident: Incident, episode: Sequence[Sighting]) -> float:
    """The seconds between the two; 0 where they overlap."""
    first, last = incident.first_at.timestamp(), incident.last_at.timestamp()
    return max(first - episode[-1].at, episode[0].at - last, 0)


def _new_id(track: Track, episode: Sequence[Sighting], used: Collection[str]) -> str:
    window = int(episode[0].at // track.rule.seconds)
    seed = f"{track.rule.kind} {track.subject.key} {window}"
    candidates = (digest(f"{seed} {attempt} {track.author or ''}") for attempt in count())
    return next(name for name in candidates if name not in used)


def _describe(
    track: Track, name: str, episode: Sequence[Sighting], supersedes: list[str], now: datetime
) -> Incident:
    mutual = is_mutual(track.rule, episode, track.replies)
    return Incident(
        id=name,
        kind=track.rule.kind,
        severity=severity(track.rule, episode, mutual=mutual),
        mutual=mutual,
        target=track.subject.target,
        thread=track.subject.thread,
        first_at=_EPOCH + timedelta(seconds=episode[0].at),
        last_at=_EPOCH + timedelta(seconds=episode[-1].at),
        supersedes=supersedes,
        opened_at=now,
        updated_at=now,
        **_members(track, episode),
    )


def _dismissed(track: Track, incident: Incident) -> Incident:
    left = [post for post in track.posts if _gap(incident, [post]) < 1e-3]
    return incident.model_copy(update={"status": "dismissed", **_members(track, left)})


def _members(track: Track, posts: Sequence[Sighting]) -> dict[str, object]:
    authors = dict.fromkeys(filter(None, [track.author, *(post.author for post in posts)]))
    return {
        "authors": list(authors)[:MOST_LISTED],
        "post_ids": [post.post_id for post in posts[:MOST_LISTED]],
        "posts": len(posts),
    }
