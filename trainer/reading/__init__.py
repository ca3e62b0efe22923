"""The one reader of users' files, for every command. It streams, and needs no pandas."""

from upstander.trainer.layout import Layout
from upstander.trainer.reading.feature_columns import ALL_COLUMNS, OWN_FEATURES
from upstander.trainer.reading.post_file import PostBatch, PostFile

__all__ = ["ALL_COLUMNS", "OWN_FEATURES", "Layout", "PostBatch", "PostFile"]
