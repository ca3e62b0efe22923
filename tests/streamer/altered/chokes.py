"""A worker whose scorer raises on one word, and quotes the post as it does."""

from scoring.scorer import Scorer
from upstander.cli import main

judge = Scorer.judge


def choke(self, texts, *arguments, **options):
    for text in texts:
        if "hemlock" in text:
            raise ValueError(text)
    return judge(self, texts, *arguments, **options)


Scorer.judge = choke
main()
