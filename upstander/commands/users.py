"""`upstander users`"""


def users() -> None:
    raise NotImplementedError
