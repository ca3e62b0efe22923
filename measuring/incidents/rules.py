"""Which runs of posts are incidents. The answer depends only on the set of posts."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache

from upstander.measuring.incidents.records import PostRecord
from upstander.schemas.incident import Incident, IncidentKind, Severity
from upstander.schemas.incident_settings import DAY, IncidentSettings

_BASELINE_WINDOWS = 12
_BASELINE_RANK = 3  # the fourth busiest: above the daily peak, and not raised by one attack
_HIGH_MULTIPLE = 3
# Multiples of the limit: a crowd in a thread need not share a victim, and chat is quick.
_IN_A_THREAD = {"repeated_harassment": 1, "pile_on": 3, "anonymous_burst": 3, "flooding": 2}


@dataclass(frozen=True)
class Rule:
    kind: IncidentKind
    limit: int
    seconds: float

    @property
    def about_one_author(self) -> bool:
        return self.kind in ("repeated_harassment", "flooding")

    @property
    def influence_seconds(self) -> float:
        """How long after a post it can still affect an incident."""
        return self.seconds * (2 if self.about_one_author else _BASELINE_WINDOWS + 3)

    def counted(self, record: PostRecord) -> Hashable:
        """A pile-on counts people, and the others count posts."""
        return record.author if self.kind == "pile_on" else record.id


def flag_rules(settings: IncidentSettings) -> tuple[Rule, ...]:
    return (
        Rule("repeated_harassment", settings.repeated_posts, settings.repeated_seconds),
        Rule("pile_on", settings.pile_on_authors, settings.pile_on_seconds),
        Rule("anonymous_burst", settings.anonymous_posts, settings.anonymous_seconds),
    )


def flooding_rule(settings: IncidentSettings) -> Rule:
    return Rule("flooding", settings.flooding_posts, settings.flooding_seconds)


def episodes(
    rule: Rule, posts: Sequence[PostRecord], *, in_thread: bool
) -> list[Sequence[PostRecord]]:
    """The runs of posts, which are in order of time, that meet the rule.

    A run is made of every window that reaches the limit. Runs less than a window apart are one.
    A crowd needs twice the usual number on top, so that a popular account's everyday flags open
    nothing. A thread gathers everyone's false alarms, so there only confident flags count.
    """
    limit = rule.limit * (_IN_A_THREAD[rule.kind] if in_thread else 1)
    only_confident = in_thread and not rule.about_one_author
    places = [place for place, post in enumerate(posts) if post.confident or not only_confident]
    counting = [posts[place] for place in places]
    baseline = _baseline(rule, counting) if not rule.about_one_author else lambda _: 0
    runs: list[list[int]] = []
    inside: Counter[Hashable] = Counter()
    first = 0
    for last, post in enumerate(counting):
        inside[rule.counted(post)] += 1
        while post.at - counting[first].at > rule.seconds:
            leaving = rule.counted(counting[first])
            inside[leaving] -= 1
            if not inside[leaving]:
                del inside[leaving]
            first += 1
        if len(inside) >= limit + 2 * baseline(int(counting[first].at // rule.seconds)):
            if runs and counting[first].at - counting[runs[-1][1]].at <= rule.seconds:
                runs[-1][1] = last
            else:
                runs.append([first, last])
    return [posts[places[first] : places[last] + 1] for first, last in runs]


def is_mutual(rule: Rule, episode: Sequence[PostRecord], replies: Sequence[PostRecord]) -> bool:
    """Whether the target sent at least two flagged posts back, and a third as many."""
    since, until = episode[0].at - rule.seconds, episode[-1].at + rule.seconds
    returned = sum(since <= reply.at <= until for reply in replies)
    return returned >= max(2, len(episode) / 3)


def severity(rule: Rule, episode: Sequence[PostRecord], *, mutual: bool) -> Severity:
    large = len(set(map(rule.counted, episode))) >= _HIGH_MULTIPLE * rule.limit
    if any(post.threat for post in episode):
        return "high"
    if mutual or rule.kind == "flooding":
        return "medium" if large else "low"
    return "high" if large else "medium"


def most_severe_first(incidents: Iterable[Incident]) -> list[Incident]:
    """By severity, and then by size."""
    order = ("high", "medium", "low")
    return sorted(incidents, key=lambda one: (order.index(one.severity), -one.posts, one.id))


def _baseline(rule: Rule, posts: Sequence[PostRecord]) -> Callable[[int], int]:
    """A function from a time window's number to the usual count in the windows before it."""
    windows: dict[int, set[Hashable]] = defaultdict(set)
    for post in posts:
        if post.seconds_ahead < DAY:  # or a crowd could set what is usual before it attacks
            windows[int(post.at // rule.seconds)].add(rule.counted(post))

    @cache
    def baseline(window: int) -> int:
        before = (len(windows.get(window - back - 1, ())) for back in range(_BASELINE_WINDOWS))
        return sorted(before, reverse=True)[_BASELINE_RANK]

    return baseline
