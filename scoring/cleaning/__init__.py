"""Text to words, seeing through disguises, with each word's place in the original text."""

from scoring.cleaning.cleaner import clean
from scoring.cleaning.words import Words

__all__ = ["Words", "clean"]
