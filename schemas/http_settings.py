"""The settings of `upstander serve`."""

from pydantic import BaseModel


class HttpSettings(BaseModel):
    pass
