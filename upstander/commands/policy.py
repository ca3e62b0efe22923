"""`upstander policy`"""


def policy() -> None:
    raise NotImplementedError
