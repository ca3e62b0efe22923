"""Spreading long work over the machine's cores. No result depends on how many there are."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import TypeVar

from upstander.schemas.post import Post
from upstander.scoring.classifier import Classifier
from upstander.scoring.judgement import Judgement
from upstander.scoring.judging import judge_posts

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_MOST_CORES = 4  # each takes memory of its own, and more threads would queue for Python's lock


@cache
def cores() -> int:
    import joblib  # slow to import. Unlike `os`, it knows a container's limit.

    return min(int(joblib.cpu_count()), _MOST_CORES)


def in_threads(work: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
    """For work that is done outside Python, in NumPy, ONNX Runtime or a compiled loop."""
    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(work, items))


def judge_on_all_cores(
    classifier: Classifier, posts: Sequence[Post], *, evidence: bool
) -> Judgement:
    """Only a second stage gains from them."""
    judge = partial(judge_posts, classifier, evidence=evidence)
    if not classifier.info.has_second_stage or len(posts) < 2:
        return judge(posts)
    size = -(-len(posts) // cores())
    runs = [posts[start : start + size] for start in range(0, len(posts), size)]
    return Judgement.concatenate(in_threads(judge, runs))
