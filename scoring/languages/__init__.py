"""Which language each post is in, and whether all of it is English."""

from upstander.scoring.languages.identifying import Languages, identify
from upstander.scoring.languages.model import CODES

__all__ = ["CODES", "Languages", "identify"]
