"""Which runs of posts meet a rule. The answer depends only on the set of posts."""

from bisect import bisect_left, bisect_right, insort
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from math import inf
from operator import attrgetter
from typing import NamedTuple

from upstander.measuring.incidents.records import PostRecord, Subject
from upstander.measuring.incidents.rules import BASELINE_WINDOWS, Rule
from upstander.schemas.settings import DAY

_BASELINE_RANK = 3  # the fourth busiest: above the daily peak, and not raised by one attack
_TIME = attrgetter("at")


class Episode(NamedTuple):
    first: PostRecord
    last: PostRecord


class _Run(NamedTuple):
    first: PostRecord
    ends: list[PostRecord]  # the last post of each window that reaches the limit


class PostSeries:
    """The posts that one rule looks at together: one author's, or a crowd's.

    It remembers what it has found, and looks again only from the earliest change onwards.
    """

    def __init__(
        self, rule: Rule, subject: Subject, author: str | None, posts: Iterable[PostRecord]
    ) -> None:
        self.rule, self.subject, self.author = rule, subject, author
        # A thread gathers everyone's false alarms, so a crowd there needs confident flags.
        self._only_confident = subject.target is None and not rule.about_one_author
        # These three are in order of time.
        self._posts: list[PostRecord] = []
        self._counting: list[PostRecord] = []
        self._threats: list[PostRecord] = []
        self._windows: dict[float, dict[Hashable, int]] = defaultdict(dict)  # for the baseline
        self._runs: list[_Run] = []
        self._changed_from = inf
        self._last_window: tuple[int, dict[Hashable, int]] = 0, {}  # its first place, its counts
        self._tried = 0  # how many posts have ended a window
        for post in sorted(posts):
            self.add(post)

    def add(self, post: PostRecord) -> None:
        for posts in self._count(post, 1):
            if posts and post < posts[-1]:
                insort(posts, post)
            else:
                posts.append(post)

    def remove(self, post: PostRecord) -> None:
        for posts in self._count(post, -1):
            del posts[bisect_left(posts, post)]

    def episodes(self) -> list[Episode]:
        """The runs of posts that meet the rule.

        A run is made of every window that reaches the limit. Runs less than a window apart are one.
        A crowd needs twice the usual number on top, so that a popular account's everyday flags
        open nothing.
        """
        since, self._changed_from, runs = self._changed_from, inf, self._runs
        while runs and runs[-1].ends[0].at >= since:
            runs.pop()
        if runs:
            del runs[-1].ends[bisect_left(runs[-1].ends, since, key=_TIME) :]
        self._find_runs(bisect_left(self._counting, since, key=_TIME))
        return [Episode(run.first, run.ends[-1]) for run in runs]

    def posts_of(self, episode: Episode) -> list[PostRecord]:
        return self._posts[_places(self._posts, episode)]

    def has_threat(self, episode: Episode) -> bool:
        places = _places(self._threats, episode)
        return bool(places.start < places.stop)

    def posts_between(self, since: float, until: float) -> list[PostRecord]:
        posts = self._posts
        return posts[bisect_right(posts, since, key=_TIME) : bisect_left(posts, until, key=_TIME)]

    def _count(self, post: PostRecord, step: int) -> list[list[PostRecord]]:
        """Count a post in or out, and return the lists that it belongs in."""
        lists = [self._posts, self._threats] if post.threat else [self._posts]
        if self._only_confident and not post.confident:
            return lists
        if post.at < self._changed_from:
            self._changed_from = post.at
        # With posts dated far ahead, a crowd could set what is usual before it attacks.
        if not self.rule.about_one_author and post.seconds_ahead < DAY:
            window = post.at // self.rule.seconds
            _tally(self._windows[window], self.rule.counted(post), step)
            if not self._windows[window]:
                del self._windows[window]
        return [*lists, self._counting]

    def _find_runs(self, start: int) -> None:
        """Try each window that ends at this place or later."""
        posts, runs = self._counting, self._runs
        seconds, counted = self.rule.seconds, self.rule.counted
        limit = self.rule.limit_for(self.subject)
        first, inside = self._last_window
        if start < self._tried:  # any posts too many leave the window in the loop
            first = bisect_left(posts, posts[start - 1].at - seconds - 1, key=_TIME) if start else 0
            inside = dict(Counter(map(counted, posts[first:start])))
        window, needed = None, limit
        for post in posts[start:]:
            _tally(inside, counted(post), 1)
            while post.at - posts[first].at > seconds:
                _tally(inside, counted(posts[first]), -1)
                first += 1
            if len(inside) < limit:
                continue
            if window != (window := posts[first].at // seconds):
                needed = limit + 2 * self._usual_before(window)
            if len(inside) >= needed:
                if runs and posts[first].at - runs[-1].ends[-1].at <= seconds:
                    runs[-1].ends.append(post)
                else:
                    runs.append(_Run(posts[first], [post]))
        self._last_window, self._tried = (first, inside), len(posts)

    def _usual_before(self, window: float) -> int:
        if len(self._windows) <= _BASELINE_RANK:
            return 0
        before = [len(self._windows.get(window - back - 1, ())) for back in range(BASELINE_WINDOWS)]
        return sorted(before, reverse=True)[_BASELINE_RANK]


def _tally(counts: dict[Hashable, int], key: Hashable, step: int) -> None:
    if count := counts.get(key, 0) + step:
        counts[key] = count
    else:
        del counts[key]


def _places(posts: list[PostRecord], episode: Episode) -> slice:
    return slice(bisect_left(posts, episode.first), bisect_right(posts, episode.last))
