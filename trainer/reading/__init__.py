"""The one reader of users' files, for every command. It streams, and needs no pandas."""

from upstander.trainer.reading.layout import Layout
from upstander.trainer.reading.post_file import ALL_COLUMNS, PostBatch, PostFile

__all__ = ["ALL_COLUMNS", "Layout", "PostBatch", "PostFile"]
