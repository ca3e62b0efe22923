"""Judging a file's posts as a worker would."""

from collections.abc import Iterator, Sequence

from upstander.schemas.post import Post
from upstander.scoring.classifier import Classifier
from upstander.scoring.judgement import Judgement
from upstander.trainer.reading import PostFile


def judge_posts(classifier: Classifier, posts: Sequence[Post], *, evidence: bool) -> Judgement:
    return classifier.judge(
        [post.text for post in posts],
        [post.features for post in posts],
        communities=[post.community for post in posts],
        evidence=evidence,
    )


def policy_notes(file: PostFile, classifier: Classifier) -> Iterator[str]:
    if policy := classifier.policy:
        yield f"Judged under the policy {policy.version}."
        if policy.communities and not file.has_communities:
            yield "With no --community-column, none of the policy's rules for a community applies."
