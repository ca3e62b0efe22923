"""How a long job reports its progress and uses the machine's cores.

No result depends on how many cores there are.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import TypeAlias, TypeVar

from upstander.schemas.post import Post
from upstander.scoring.classifier import Classifier
from upstander.scoring.results import Judgement

# Takes the stage, the steps done, and the steps in all.
ProgressCallback: TypeAlias = Callable[[str, int, int], None]
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_MOST_CORES = 4  # each takes memory of its own, and more threads would queue for Python's lock


def silent(stage: str, done: int, total: int) -> None:
    """A callback that reports nothing."""


@cache
def cores() -> int:
    import joblib  # slow to import. Unlike `os`, it knows a container's limit.

    return min(int(joblib.cpu_count()), _MOST_CORES)


def in_threads(work: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
    """Map on all cores. It suits work outside Python: NumPy, ONNX Runtime or a compiled loop."""
    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(work, items))


def judge_on_all_cores(
    classifier: Classifier, posts: Sequence[Post], *, evidence: bool
) -> Judgement:
    """Judge in threads if the model has a second stage, since nothing else gains from them."""
    judge = partial(classifier.judge, evidence=evidence)
    if not classifier.info.has_second_stage or len(posts) < 2:
        return judge(posts)
    size = -(-len(posts) // cores())
    runs = [posts[start : start + size] for start in range(0, len(posts), size)]
    return Judgement.concatenate(in_threads(judge, runs))
