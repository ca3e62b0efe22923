"""A subject's posts whose flags still stand, by author and by series."""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator
from itertools import chain

from upstander.measuring.incidents.records import PostRecord, Subject, standing
from upstander.measuring.incidents.rules import Rule
from upstander.measuring.incidents.series import PostSeries


class StandingPosts:
    """An edited post has several flags, and counts once. `update` touches only what changed."""

    def __init__(self, flags: Iterable[PostRecord], overturned: Container[str]) -> None:
        self._overturned = overturned
        self._posts: dict[str, tuple[list[PostRecord], list[PostRecord]]] = {}  # flags, standing
        self._by_author: dict[str | None, dict[str, PostRecord]] = defaultdict(dict)
        self._series: dict[str | None, dict[Rule, PostSeries]] = {}  # under None, the crowds'
        self.update((), flags)

    def update(self, removed: Iterable[PostRecord], added: Iterable[PostRecord]) -> None:
        """A flag that was overturned or reinstated is both removed and added."""
        for flag in removed:
            self._posts[flag.post_id][0].remove(flag)
            self._recount(flag.post_id)
        for flag in added:
            self._posts.setdefault(flag.post_id, ([], []))[0].append(flag)
            self._recount(flag.post_id)

    def by(self, author: str | None) -> Collection[PostRecord]:
        return self._by_author.get(author, {}).values()

    def series(self, rule: Rule, subject: Subject, author: str | None) -> PostSeries:
        own = self._series.setdefault(author, {})
        if rule not in own:
            authors = [author] if author else filter(rule.takes, self._by_author)
            posts = chain.from_iterable(map(self.by, authors))
            own[rule] = PostSeries(rule, subject, author, posts)
        return own[rule]

    def _recount(self, post_id: str) -> None:
        flags, counted = self._posts[post_id]
        for post in counted:
            del self._by_author[post.author][post.id]
            for series in self._series_of(post):
                series.remove(post)
            if not self._by_author[post.author]:
                del self._by_author[post.author]
                if post.author:
                    self._series.pop(post.author, None)
        counted[:] = standing(flags, self._overturned)
        for post in counted:
            self._by_author[post.author][post.id] = post
            for series in self._series_of(post):
                series.add(post)
        if not flags:
            del self._posts[post_id]

    def _series_of(self, post: PostRecord) -> Iterator[PostSeries]:
        if post.author and post.author in self._series:
            yield from self._series[post.author].values()
        if None in self._series:
            yield from (one for one in self._series[None].values() if one.rule.takes(post.author))
