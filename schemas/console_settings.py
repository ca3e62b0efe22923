"""The settings of `upstander console`."""

from pydantic import BaseModel


class ConsoleSettings(BaseModel):
    pass
