"""`upstander console`"""


def console() -> None:
    raise NotImplementedError
