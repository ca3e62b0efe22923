"""A worker whose scorer raises on one word, and quotes the post as it does."""

from upstander.cli import main
from upstander.scoring.classifier import Classifier

judge = Classifier.judge


def choke(self, texts, *arguments, **options):
    for text in texts:
        if "hemlock" in text:
            raise ValueError(text)
    return judge(self, texts, *arguments, **options)


Classifier.judge = choke
main()
