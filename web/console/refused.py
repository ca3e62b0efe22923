"""The error for a request that was understood, and won't be done."""

from upstander.schemas.errors import UpstanderError


class Refused(UpstanderError):
    """Its message is shown to the person who asked, so it says what they can do."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status
