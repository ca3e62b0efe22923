"""Reading many posts at once, from a column of values for each part, as a file has them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import filterfalse, repeat

from upstander.schemas.post import Post
from upstander.scoring.feeds.parts import NAMES, read_name, read_post, repair_text


def read_posts(texts: Sequence[str], parts: Mapping[str, Sequence[object]]) -> list[Post]:
    """What `read_post` gives for each row.

    >>> [post.id for post in read_posts(["hi", "ho"], {"id": [7, ""]})]
    ['7', None]
    """
    given = {part: values for part, values in parts.items() if values.count(None) < len(values)}
    if given.keys() <= set(NAMES):
        with suppress(ValueError):
            return _with_nothing_dropped(texts, given)
    by_row = map(zip, repeat(["text", *given]), zip(texts, *given.values(), strict=True))
    return list(map(read_post, map(dict, by_row)))


def _with_nothing_dropped(
    texts: Sequence[str], names: Mapping[str, Sequence[object]]
) -> list[Post]:
    if not all(map(_is_whole, filterfalse(str.isascii, texts))):
        raise ValueError("a text is damaged")
    posts = list(map(Post, texts))
    for part, values in names.items():
        for post, name in zip(posts, map(read_name, values), strict=True):
            setattr(post, part, name)
    return posts


def _is_whole(text: str) -> bool:
    return "\N{REPLACEMENT CHARACTER}" not in text and repair_text(text) == text
