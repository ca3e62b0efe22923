"""Text to words, seeing through disguises, with each word's place in the original text."""

from upstander.scoring.cleaning.cleaner import clean, split_words
from upstander.scoring.cleaning.words import Words

__all__ = ["Words", "clean", "split_words"]
