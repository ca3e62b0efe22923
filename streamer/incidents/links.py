"""How a verdict finds the subjects that hold its flag, and how a flag finds its verdict."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pydantic import TypeAdapter
from redis import Redis

from upstander.measuring.incidents.records import FLAG_RETENTION, PostRecord, digest
from upstander.measuring.incidents.tracker import SubjectState
from upstander.measuring.joining import VerdictRecord, standing_verdict
from upstander.measuring.settling import PostHistory, Version
from upstander.schemas.settings import Settings
from upstander.streamer.compare_and_set import Command, JsonValues, Update
from upstander.streamer.post_histories import history_name, post_histories


class VerdictLink(NamedTuple):
    """Links a flag's or a post's id to the subjects that hold it, and to its latest verdict.

    A verdict that names a post is in its `PostHistory`; release 0.1.0 also kept one here.
    """

    locations: tuple[tuple[str, str], ...] = ()  # a subject's key, and the post's id
    verdict: VerdictRecord | None = None


_LINK = TypeAdapter(VerdictLink)


class VerdictLinks:
    """The links that one transaction reads and changes."""

    def __init__(self, redis: Redis, settings: Settings, prefix: str) -> None:
        self._prefix = prefix
        self._links = JsonValues(redis, prefix, _LINK, VerdictLink(), FLAG_RETENTION.seconds)
        self._histories = post_histories(redis, settings)

    def relink(
        self, touched: Mapping[str, Iterable[PostRecord]], states: Mapping[str, SubjectState]
    ) -> None:
        """Link each of these records to its subject, by key, or unlink it if it is not held."""
        moves = []
        for key, records in touched.items():
            held = states[key].posts
            flags, posts = {one.id for one in held}, {one.post_id for one in held}
            for one in records:
                location = key, one.post_id
                moves.append((_by_flag(one.id), location, one.id in flags))
                moves.append((_by_post(one.post_id), location, one.post_id in posts))
        links = self._links.load(name for name, _, _ in moves)
        for name, location, kept in moves:
            others = set(links[name].locations) - {location}
            locations = sorted({*others, location} if kept else others)
            links[name] = links[name]._replace(locations=tuple(locations))

    def add_verdicts(self, verdicts: Sequence[tuple[str, VerdictRecord]]) -> list[str]:
        """Record verdicts, each paired with a flag's id. Return the post ids of those held."""
        names = [_by_flag(flag_id) for flag_id, _ in verdicts]
        links = self._links.load(names)
        for name, (_, verdict) in zip(names, verdicts, strict=True):
            links[name] = links[name]._replace(verdict=max(verdict, links[name].verdict or verdict))
        return [post_id for name in names for _, post_id in links[name].locations]

    def subjects_holding(self, post_ids: Iterable[str]) -> set[str]:
        names = list(map(_by_post, post_ids))
        links = self._links.load(names)
        return {key for name in names for key, _ in links[name].locations}

    def overturned(self, flags: Collection[PostRecord]) -> set[str]:
        """The ids of those flags whose latest verdict finds no abuse."""
        by_post = defaultdict(list)
        for flag in flags:
            by_post[flag.post_id].append(flag)
        histories = self._histories.load(map(history_name, by_post))
        links = self._links.load([*map(_by_post, by_post), *(_by_flag(one.id) for one in flags)])
        found = set()
        for post_id, own in by_post.items():
            history = histories[history_name(post_id)]
            if released := links[_by_post(post_id)].verdict:
                history = history.with_verdict(released)
            assigned = _with_flags(history, own).assignments() if history.verdicts else {}
            for flag in own:
                given = links[_by_flag(flag.id)].verdict, assigned.get(flag.id)
                if (latest := standing_verdict(given)) and not latest.abusive:
                    found.add(flag.id)
        return found

    def updates(self) -> list[Update]:
        """Histories are only read, but the commit must fail if one has changed meanwhile."""
        return [*self._links.updates(), *self._histories.updates()]

    def delete_empty(self) -> Iterator[Command]:
        for name in self._links.changed():
            if self._links.after[name] == VerdictLink():
                yield "DEL", self._prefix + name


def _with_flags(history: PostHistory, flags: Iterable[PostRecord]) -> PostHistory:
    """Release 0.1.0 kept a history for less time than its flags."""
    for flag in flags:
        history = history.with_version(Version(int(flag.seen_at * 1000), flag.id, flag.source))
    return history


def _by_flag(flag_id: str) -> str:
    return digest(f"flag {flag_id}")


def _by_post(post_id: str) -> str:
    return digest(f"post {post_id}")
