"""Which language each post is in, and whether all of it is English."""

from upstander.text.languages.identifying import Languages, identify
from upstander.text.languages.model import CODES

__all__ = ["CODES", "Languages", "identify"]
