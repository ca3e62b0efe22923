"""Text to words, each with its span in the original text. `cleaner` runs the steps."""

from upstander.text.words.batch import Words
from upstander.text.words.cleaner import clean, split_words

__all__ = ["Words", "clean", "split_words"]
