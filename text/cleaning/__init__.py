"""Text to words, seeing through disguises, with each word's place in the original text."""

from upstander.text.cleaning.cleaner import clean, split_words
from upstander.text.cleaning.words import Words

__all__ = ["Words", "clean", "split_words"]
