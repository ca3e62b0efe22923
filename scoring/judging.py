"""Judging posts as a worker would."""

from collections.abc import Sequence

from upstander.schemas.post import Post
from upstander.scoring.classifier import Classifier
from upstander.scoring.judgement import Judgement


def judge_posts(classifier: Classifier, posts: Sequence[Post], *, evidence: bool) -> Judgement:
    features = [post.features for post in posts] if classifier.info.columns else None
    communities = [post.community for post in posts] if classifier.policy else None
    texts = [post.text for post in posts]
    return classifier.judge(texts, features, communities=communities, evidence=evidence)
