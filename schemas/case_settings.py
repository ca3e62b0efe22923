"""The settings of the case store."""

from pydantic import BaseModel


class CaseSettings(BaseModel):
    pass
