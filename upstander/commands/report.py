"""`upstander report`"""


def report() -> None:
    raise NotImplementedError
