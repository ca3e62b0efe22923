"""A queue in which requests share calls to the model, and take turns."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeAlias, TypeVar

from upstander.schemas.post import Post
from upstander.scoring.classifier import Classifier
from upstander.web.api.refusals import overloaded

PATIENCE_SECONDS = 5.0
_SIZE_OF_NO_TEXT = 40  # what even the shortest post costs, in characters

_Result = TypeVar("_Result")


def size_of(post: Post) -> int:
    return len(post.text) + _SIZE_OF_NO_TEXT


@dataclass(eq=False)
class _Job(Generic[_Result]):
    model: Classifier
    posts: Sequence[Post]
    answer: asyncio.Future[list[_Result]]
    results: list[_Result] = field(default_factory=list)
    waiting_since: float = field(default_factory=time.monotonic)


_Turn: TypeAlias = dict[_Job[_Result], list[Post]]


class ScoringQueue(Generic[_Result]):
    """Each turn scores what is waiting by then, up to `turn_size`, so nobody waits for company.

    A request that is too large for one turn goes to the back with the rest of its posts.
    """

    def __init__(
        self,
        score: Callable[[Classifier, list[Post]], Awaitable[Sequence[_Result]]],
        *,
        turn_size: int,
        most_waiting: int,
    ) -> None:
        self._score, self._turn_size, self._most_waiting = score, turn_size, most_waiting
        self._jobs: deque[_Job[_Result]] = deque()
        self._working: asyncio.Task[None] | None = None

    def __len__(self) -> int:
        return len(self._jobs)

    async def score(self, model: Classifier, posts: Sequence[Post]) -> list[_Result]:
        """A result for each post. If the queue is too long or too slow, it refuses at once."""
        if not posts:
            return []
        waited = time.monotonic() - self._jobs[0].waiting_since if self._jobs else 0
        if len(self._jobs) >= self._most_waiting or waited > PATIENCE_SECONDS:
            raise overloaded()
        job: _Job[_Result] = _Job(model, posts, asyncio.get_running_loop().create_future())
        self._jobs.append(job)
        self._working = self._working or asyncio.create_task(self._work())
        return await job.answer

    async def _work(self) -> None:
        while self._jobs:
            if turn := self._next_turn():
                await self._take(turn)
            await asyncio.sleep(0)  # `score` may not have let the event loop run
        self._working = None

    def _next_turn(self) -> _Turn[_Result]:
        """Posts from the front of the queue, for one model. One post may be larger than a turn."""
        turn: _Turn[_Result] = {}
        model, size = self._jobs[0].model, 0
        while self._jobs and (job := self._jobs[0]).model is model:
            if not job.answer.cancelled():
                posts = []
                for post in job.posts[len(job.results) :]:
                    if size and size + size_of(post) > self._turn_size:
                        break
                    posts.append(post)
                    size += size_of(post)
                if not posts:
                    break
                turn[job] = posts
            self._jobs.popleft()
        return turn

    async def _take(self, turn: _Turn[_Result]) -> None:
        first, *others = turn
        try:
            results = await self._score(first.model, [p for own in turn.values() for p in own])
        except Exception as error:
            if others:  # only the request with the post that raised should fail
                for job, posts in turn.items():
                    await self._take({job: posts})
            elif not first.answer.cancelled():
                first.answer.set_exception(error)
            return
        start = 0
        for job, posts in turn.items():
            job.results += results[start : start + len(posts)]
            start += len(posts)
            if len(job.results) < len(job.posts):
                job.waiting_since = time.monotonic()
                self._jobs.append(job)
            elif not job.answer.cancelled():
                job.answer.set_result(job.results)
