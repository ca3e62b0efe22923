"""Text to words, each with its span in the original text. `cleaner` runs the steps."""

from upstander.text.words.chunks import CLAUSE, SENTENCE
from upstander.text.words.cleaner import Words, clean, split_words

__all__ = ["CLAUSE", "SENTENCE", "Words", "clean", "split_words"]
