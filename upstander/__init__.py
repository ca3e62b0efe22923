"""Flags bullying and abuse, and measures how often it is wrong."""

from schemas.errors import UpstanderError
from upstander.moderator import Moderator

__all__ = ["Moderator", "UpstanderError"]
