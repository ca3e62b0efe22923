"""Text to the text that a reader sees, in any language, with a way back to the original."""

from upstander.text.normalising.normaliser import Normalised, normalise

__all__ = ["Normalised", "normalise"]
