"""`upstander serve`"""


def serve() -> None:
    raise NotImplementedError
