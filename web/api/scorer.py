"""Judging the posts of many requests at once, so that slow ones don't hold up quick ones.

The first stage settles most posts in microseconds, and the second can take a third of a second.
So there are three queues:

- `quick` runs the first stage on small requests, on the event loop itself.
- `short` is a thread for the short posts that the first stage could not settle.
- `long` is a thread for long posts and large batches.

A post's scores are the same in any batch, so the way that it takes changes nothing.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from upstander.registry.hot_swap import ModelSource
from upstander.schemas.decision import Decision
from upstander.schemas.post import Post
from upstander.scoring.classifier import Classifier
from upstander.web.api.metrics import ApiMetrics
from upstander.web.api.queues import ScoringQueue, size_of

_QUICK_SIZE = 4_000
_SHORT_SIZE = 1_000


class Scorer:
    def __init__(self, source: ModelSource, metrics: ApiMetrics) -> None:
        self._source, self._metrics = source, metrics
        self._quick = ScoringQueue(_settle, turn_size=4 * _QUICK_SIZE, most_waiting=1024)
        self._short = ScoringQueue(_on_a_thread(), turn_size=2 * _SHORT_SIZE, most_waiting=256)
        self._long = ScoringQueue(_on_a_thread(), turn_size=2 * _QUICK_SIZE, most_waiting=128)
        metrics.watch_queues(quick=self._quick, short=self._short, long=self._long)

    def live_model(self) -> Classifier:
        """Take it once for a request, so that a swap can't fall in the middle of one."""
        return self._source.current().live

    async def judge(self, model: Classifier, posts: Sequence[Post]) -> list[Decision]:
        if sum(map(size_of, posts)) > _QUICK_SIZE:
            decisions = await self._long.score(model, posts)
        else:
            settled = await self._quick.score(model, posts)
            rest = [post for post, one in zip(posts, settled, strict=True) if one is None]
            queue = self._long if sum(map(size_of, rest)) > _SHORT_SIZE else self._short
            later = iter(await queue.score(model, rest))
            decisions = [one or next(later) for one in settled]
        self._metrics.count_decisions(decisions)
        return decisions


async def _settle(model: Classifier, posts: list[Post]) -> list[Decision | None]:
    """None for a post that needs the second stage."""
    judgement = model.first_stage().judge(posts)
    pairs = zip(judgement.decisions(), judgement.second_stage.tolist(), strict=True)
    return [None if unsettled else decision for decision, unsettled in pairs]


def _on_a_thread() -> Callable[[Classifier, list[Post]], Awaitable[list[Decision]]]:
    thread = ThreadPoolExecutor(1, "upstander-scoring")
    return lambda model, posts: asyncio.wrap_future(
        thread.submit(lambda: model.judge(posts).decisions())
    )
