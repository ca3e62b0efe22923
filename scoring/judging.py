"""Judging posts as a worker would."""

from collections.abc import Sequence

from upstander.schemas.post import Post
from upstander.scoring.classifier import Classifier
from upstander.scoring.judgement import Judgement


def judge_posts(classifier: Classifier, posts: Sequence[Post], *, evidence: bool) -> Judgement:
    return classifier.judge(
        [post.text for post in posts],
        [post.features for post in posts],
        communities=[post.community for post in posts],
        evidence=evidence,
    )
