"""Flags bullying and abuse, and measures how often it is wrong."""

from upstander.moderator import Moderator
from upstander.schemas.errors import UpstanderError

__all__ = ["Moderator", "UpstanderError"]
