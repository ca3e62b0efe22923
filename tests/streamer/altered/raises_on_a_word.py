"""A worker whose classifier raises on one word, with the post's text in the error."""

from upstander.cli import main
from upstander.scoring.classifier import Classifier

judge = Classifier.judge


def raise_on_a_word(self, posts, *arguments, **options):
    for post in posts:
        if "hemlock" in post.text:
            raise ValueError(post.text)
    return judge(self, posts, *arguments, **options)


Classifier.judge = raise_on_a_word
main()
