"""`upstander webhooks`"""


def webhooks() -> None:
    raise NotImplementedError
