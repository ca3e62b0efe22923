"""One attempt to change the incident state: read it, run the tracker, and compare-and-set."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, TypeAdapter
from redis import Redis

from upstander.measuring.incidents.records import (
    IsForgotten,
    PostRecord,
    Retention,
    Subject,
    digest,
)
from upstander.measuring.incidents.rules import Rule
from upstander.measuring.incidents.tracker import IncidentTracker, SubjectState
from upstander.measuring.joining import VerdictRecord
from upstander.measuring.settling import PostHistory, Version
from upstander.schemas.incident import Incident
from upstander.schemas.settings import Settings
from upstander.streamer.compare_and_set import Command, JsonValues, commit
from upstander.streamer.post_histories import history_name, post_histories


@dataclass(frozen=True)
class IncidentStoreConfig:
    """One set of rules, and where in Redis its state is kept."""

    redis: Redis
    settings: Settings
    prefix: str
    forgotten_prefix: str
    rules: Sequence[Rule]
    retention: Retention
    takes_verdicts: bool


class VerdictLink(NamedTuple):
    """Links a flag's or a post's id to the subjects that hold it, and to its latest verdict.

    A verdict that names a post is in its `PostHistory`; release 0.1.0 also kept one here.
    """

    locations: tuple[tuple[str, str], ...] = ()  # a subject's key, and the post's id
    verdict: VerdictRecord | None = None


_STATE: TypeAdapter[SubjectState] = TypeAdapter(
    Annotated[SubjectState, AfterValidator(SubjectState.upgraded)]
)
_LINK = TypeAdapter(VerdictLink)
_TIME: TypeAdapter[float | None] = TypeAdapter(float | None)


class IncidentTransaction:
    def __init__(self, config: IncidentStoreConfig) -> None:
        self._config, self._now = config, time.time()
        redis, prefix, kept = config.redis, config.prefix, config.retention.seconds
        self.states = JsonValues(redis, f"{prefix}dossier:", _STATE, SubjectState(), kept)
        self._links = JsonValues(redis, f"{prefix}lead:", _LINK, VerdictLink(), kept)
        # These two are only read, but the commit fails if they have changed meanwhile.
        self._forgotten = JsonValues(redis, config.forgotten_prefix, _TIME, None, kept)
        self._histories = post_histories(redis, config.settings)
        self._tracker = IncidentTracker(self.states.load, config.rules, config.retention, self._now)

    def add(self, new_posts: Sequence[tuple[Subject, PostRecord]]) -> None:
        is_forgotten = self._load_erasures(
            name for to, one in new_posts for name in (to.target, one.author)
        )
        by_subject = defaultdict(list)
        for subject, record in new_posts:
            if not record.involves(subject, is_forgotten):
                by_subject[subject].append(record)
        self._tracker.add(by_subject)
        if self._config.takes_verdicts:
            # Repeats are linked too, so that a rebuild mends any link that Redis has evicted.
            self._update_links((subject.key, one) for subject, one in new_posts)
            self.settle([one.post_id for _, one in new_posts])

    def exempt(self, posts: Sequence[tuple[Subject, PostRecord]]) -> None:
        """Keep these posts as cleared, so that they count for nothing whenever else they come."""
        self.add(posts)
        cleared: dict[str, dict[str, bool]] = defaultdict(dict)
        for subject, record in posts:
            cleared[subject.key][record.id] = True
        for key, overturned in cleared.items():
            self._tracker.set_overturned(key, overturned)

    def apply_verdicts(self, verdicts: Sequence[tuple[str, VerdictRecord]]) -> None:
        """Record verdicts, each paired with the id of the flag that it names."""
        names = [_by_flag(flag_id) for flag_id, _ in verdicts]
        links = self._links.load(names)
        for name, (_, verdict) in zip(names, verdicts, strict=True):
            links[name] = links[name]._replace(verdict=max(verdict, links[name].verdict or verdict))
        self.settle([post_id for name in names for _, post_id in links[name].locations])

    def settle(self, post_ids: Sequence[str]) -> None:
        """Work out again which of the flags with these post ids are overturned."""
        names = {post_id: _by_post(post_id) for post_id in post_ids}
        links = self._links.load(names.values())
        keys = {key for name in names.values() for key, _ in links[name].locations}
        states = self.states.load(keys)
        held = {key: [one for one in states[key].posts if one.post_id in names] for key in keys}
        verdicts = self._verdicts_on({one for flags in held.values() for one in flags})
        for key, flags in held.items():
            self._tracker.set_overturned(
                key, {one.id: one.id in verdicts and not verdicts[one.id].abusive for one in flags}
            )

    def erase(self, keys: Sequence[str]) -> None:
        states = self.states.load(keys)
        people = [states[key].subject.target for key in keys]
        people += (one.author for key in keys for one in states[key].posts)
        is_forgotten = self._load_erasures(people)
        for key in keys:
            self._tracker.erase(key, is_forgotten)
        if self._config.takes_verdicts:
            self._update_links()

    def commit(self) -> bool:
        commands = [
            *self._queue_incidents(self._tracker.changed_incidents()),
            *self._delete_empty(),
        ]
        read = self.states, self._links, self._forgotten, self._histories
        return commit(
            self._config.redis, [one for each in read for one in each.updates()], commands
        )

    def _load_erasures(self, people: Iterable[str | None]) -> IsForgotten:
        """A test of whether one of these people was forgotten at or after a given time."""
        digests = {name: digest(name) for name in set(people) if name}
        times = self._forgotten.load(digests.values())
        until = {name: at for name, key in digests.items() if (at := times[key]) is not None}
        return lambda name, when: name in until and when <= until[name]

    def _verdicts_on(self, flags: Collection[PostRecord]) -> dict[str, VerdictRecord]:
        """The latest verdict that settles each of these flags, by the flag's id."""
        by_post = defaultdict(list)
        for flag in flags:
            by_post[flag.post_id].append(flag)
        histories = self._histories.load(map(history_name, by_post))
        links = self._links.load(_by_flag(flag.id) for flag in flags)
        found = {}
        for post_id, own in by_post.items():
            history = histories[history_name(post_id)]
            if released := links[_by_post(post_id)].verdict:
                history = history.with_verdict(released)
            assigned = _with_flags(history, own).assignments() if history.verdicts else {}
            for flag in own:
                given = links[_by_flag(flag.id)].verdict, assigned.get(flag.id)
                if latest := max(filter(None, given), default=None):
                    found[flag.id] = latest
        return found

    def _update_links(self, repeated: Iterable[tuple[str, PostRecord]] = ()) -> None:
        """Link the posts that were added or repeated, and unlink those that were removed."""
        touched = defaultdict(set)
        for key, record in repeated:
            touched[key].add(record)
        for key in self.states.changed():
            touched[key] |= set(self.states.after[key].posts) ^ set(self.states.before[key].posts)
        moves, states = [], self.states.load(touched)
        for key, records in touched.items():
            held = states[key].posts
            flags, posts = {one.id for one in held}, {one.post_id for one in held}
            for one in records:
                location = key, one.post_id
                moves.append((_by_flag(one.id), location, one.id in flags))
                moves.append((_by_post(one.post_id), location, one.post_id in posts))
        links = self._links.load(name for name, _, _ in moves)
        for name, location, kept in moves:
            locations = (
                {*links[name].locations, location}
                if kept
                else set(links[name].locations) - {location}
            )
            links[name] = links[name]._replace(locations=tuple(sorted(locations)))

    def _queue_incidents(self, incidents: Sequence[Incident]) -> Iterator[Command]:
        outgoing, recent = (f"{self._config.prefix}{name}" for name in ("outgoing", "recent"))
        for one in incidents:
            yield (
                "HSET",
                outgoing,
                f"{one.updated_at.timestamp():.6f} {one.id}",
                one.model_dump_json(),
            )
            yield "ZADD", recent, int(self._now), Subject(one.target, one.thread).key
        if incidents:
            kept = self._config.retention.seconds
            yield "ZREMRANGEBYSCORE", recent, "-inf", int(self._now) - kept
            yield from (("EXPIRE", key, kept) for key in (outgoing, recent))

    def _delete_empty(self) -> Iterator[Command]:
        prefix = self._config.prefix
        for key in self.states.changed():
            if not self.states.after[key].posts:
                yield "DEL", f"{prefix}dossier:{key}"
                yield "ZREM", f"{prefix}recent", key
        for name in self._links.changed():
            if self._links.after[name] == VerdictLink():
                yield "DEL", f"{prefix}lead:{name}"


def _with_flags(history: PostHistory, flags: Iterable[PostRecord]) -> PostHistory:
    """Release 0.1.0 kept a history for less time than its flags."""
    for flag in flags:
        history = history.with_version(Version(int(flag.seen_at * 1000), flag.id, flag.source))
    return history


def _by_flag(flag_id: str) -> str:
    return digest(f"flag {flag_id}")


def _by_post(post_id: str) -> str:
    return digest(f"post {post_id}")
