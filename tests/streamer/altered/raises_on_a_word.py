"""A worker whose classifier raises on one word, with the post's text in the error."""

from upstander.cli import main
from upstander.scoring.classifier import Classifier

judge = Classifier.judge


def raise_on_a_word(self, texts, *arguments, **options):
    for text in texts:
        if "hemlock" in text:
            raise ValueError(text)
    return judge(self, texts, *arguments, **options)


Classifier.judge = raise_on_a_word
main()
