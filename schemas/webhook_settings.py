"""The settings of webhooks."""

from pydantic import BaseModel


class WebhookSettings(BaseModel):
    pass
