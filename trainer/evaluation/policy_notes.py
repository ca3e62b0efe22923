"""What to say of a file that was judged under a policy."""

from collections.abc import Iterator

from upstander.scoring.classifier import Classifier
from upstander.trainer.reading import PostFile


def policy_notes(file: PostFile, classifier: Classifier) -> Iterator[str]:
    if policy := classifier.policy:
        yield f"Judged under the policy {policy.version}."
        if policy.communities and not file.has_communities:
            yield "With no --community-column, none of the policy's rules for a community applies."
