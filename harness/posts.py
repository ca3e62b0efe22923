"""Posts from plain texts."""

from upstander.schemas.post import Post


def posts_of(texts, features=None, communities=None):
    """A post for each text, with its entry of `features` and of `communities`."""
    texts = list(texts)
    columns = ([None] * len(texts) if given is None else given for given in (features, communities))
    return [
        Post(text, features=values, community=community)
        for text, values, community in zip(texts, *columns, strict=True)
    ]
