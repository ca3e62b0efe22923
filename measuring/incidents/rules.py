"""Which runs of posts are incidents. The answer depends only on the set of posts."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cache

from upstander.measuring.incidents.sightings import Sighting
from upstander.schemas.incident import Kind, Severity
from upstander.schemas.incident_settings import IncidentSettings

_USUAL_WINDOWS = 12
_USUAL_RANK = 3  # the fourth busiest: above the daily peak, and not raised by one attack
_HIGH_MULTIPLE = 3
# Multiples of the limit: a crowd in a thread need not share a victim, and chat is quick.
_IN_A_THREAD = {"repeated_harassment": 1, "pile_on": 3, "anonymous_burst": 3, "flooding": 2}


@dataclass(frozen=True)
class Rule:
    kind: Kind
    limit: int
    seconds: float

    @property
    def about_one_author(self) -> bool:
        return self.kind in ("repeated_harassment", "flooding")

    @property
    def reach(self) -> float:
        """How long after a post it can still bear on an incident."""
        return self.seconds * (2 if self.about_one_author else _USUAL_WINDOWS + 3)

    def counted(self, sighting: Sighting) -> Hashable:
        """A pile-on counts people, and the others count posts."""
        return sighting.author if self.kind == "pile_on" else sighting.post_id


def flag_rules(settings: IncidentSettings) -> tuple[Rule, ...]:
    return (
        Rule("repeated_harassment", settings.repeated_posts, settings.repeated_seconds),
        Rule("pile_on", settings.pile_on_authors, settings.pile_on_seconds),
        Rule("anonymous_burst", settings.anonymous_posts, settings.anonymous_seconds),
    )


def flooding_rule(settings: IncidentSettings) -> Rule:
    return Rule("flooding", settings.flooding_posts, settings.flooding_seconds)


def episodes(rule: Rule, posts: Sequence[Sighting], *, in_thread: bool) -> list[Sequence[Sighting]]:
    """The runs of posts, which are in order of time, that meet the rule.

    A run is made of every window that reaches the limit. Runs less than a window apart are one.
    A crowd needs twice the usual number on top, so that a popular account's everyday flags open
    nothing. A thread gathers everyone's false alarms, so there only firm flags make a crowd.
    """
    limit = rule.limit * (_IN_A_THREAD[rule.kind] if in_thread else 1)
    only_firm = in_thread and not rule.about_one_author
    places = [place for place, post in enumerate(posts) if post.firm or not only_firm]
    counting = [posts[place] for place in places]
    usual = _usual(rule, counting) if not rule.about_one_author else lambda _: 0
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
        if len(inside) >= limit + 2 * usual(int(counting[first].at // rule.seconds)):
            if runs and counting[first].at - counting[runs[-1][1]].at <= rule.seconds:
                runs[-1][1] = last
            else:
                runs.append([first, last])
    return [posts[places[first] : places[last] + 1] for first, last in runs]


def is_mutual(rule: Rule, episode: Sequence[Sighting], replies: Sequence[Sighting]) -> bool:
    """A victim who snaps back once is still a victim: it takes a third as many in return."""
    since, until = episode[0].at - rule.seconds, episode[-1].at + rule.seconds
    returned = sum(since <= reply.at <= until for reply in replies)
    return returned >= max(2, len(episode) / 3)


def severity(rule: Rule, episode: Sequence[Sighting], *, mutual: bool) -> Severity:
    large = len(set(map(rule.counted, episode))) >= _HIGH_MULTIPLE * rule.limit
    if any(post.threat for post in episode):
        return "high"
    if mutual or rule.kind == "flooding":
        return "medium" if large else "low"
    return "high" if large else "medium"


def _usual(rule: Rule, posts: Sequence[Sighting]) -> Callable[[int], int]:
    """For a window on the clock's grid: the count that was ordinary in those before it."""
    windows: dict[int, set[Hashable]] = defaultdict(set)
    for post in posts:
        windows[int(post.at // rule.seconds)].add(rule.counted(post))

    @cache
    def usual(window: int) -> int:
        before = (len(windows.get(window - back - 1, ())) for back in range(_USUAL_WINDOWS))
        return sorted(before, reverse=True)[_USUAL_RANK]

    return usual
