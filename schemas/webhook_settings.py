"""Where webhooks go, and what each one is sent."""

import re
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import (
    AfterValidator,
    AnyHttpUrl,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)

from upstander.schemas.feed import CommaList

DEFAULT_NAME = "default"
EVERY_CLASS = "all"

_TOPICS = ("incidents", "flags", "verdicts")


def _checked_url(url: SecretStr) -> SecretStr:
    try:
        return SecretStr(str(AnyHttpUrl(url.get_secret_value().strip())))
    except ValidationError:
        raise ValueError("write the whole URL, from https:// on") from None


def _checked_secret(secret: SecretStr) -> SecretStr:
    # The signing library skips what is not base64, so a passphrase would give a short key.
    written = secret.get_secret_value().strip()
    found = re.fullmatch(r"(?:whsec_)?([A-Za-z0-9+/]{32,})={0,2}", written)
    if not found or len(found[1]) % 4 == 1:
        raise ValueError("it must be 24 or more bytes in base64, as from `openssl rand -base64 32`")
    return SecretStr(written)


def _checked_events(written: tuple[str, ...]) -> tuple[str, ...]:
    events = tuple(dict.fromkeys(map(str.lower, written)))
    if not set(events) <= set(_TOPICS):
        raise ValueError(f"choose among {', '.join(_TOPICS)}")
    return events


Format: TypeAlias = Literal["json", "slack", "discord"]
_Format = Annotated[Format, BeforeValidator(lambda written: str(written).lower())]
_Url = Annotated[SecretStr, AfterValidator(_checked_url)]
_Secret = Annotated[SecretStr, AfterValidator(_checked_secret)]
_Events = Annotated[CommaList, AfterValidator(_checked_events)]


class Webhook(BaseModel):
    """One receiver. `WebhookSettings` describes its fields."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    url: _Url
    secret: _Secret | None = None
    format: _Format | None = None
    events: _Events = ()
    classes: CommaList = ()
    include_text: bool = False

    @property
    def body_format(self) -> Format:
        """The format that was set, or else the one that the URL's host takes."""
        if self.format:
            return self.format
        host = AnyHttpUrl(self.url.get_secret_value()).host or ""
        if host in ("hooks.slack.com", "hooks.slack-gov.com"):
            return "slack"
        return "discord" if re.fullmatch(r"(\w+\.)?discord(app)?\.com", host) else "json"

    @property
    def topics(self) -> tuple[str, ...]:
        """In a channel, a line for each verdict would bury the alerts."""
        return self.events or (_TOPICS if self.body_format == "json" else ("incidents", "flags"))

    @property
    def summary(self) -> str:
        """What it is sent, with nothing secret."""
        classes = ", ".join(self.classes) or "urgent classes"
        flags = f"flags ({classes}; {'with' if self.include_text else 'no'} text)"
        sent = ", ".join(flags if topic == "flags" else topic for topic in self.topics)
        signed = "signed" if self.secret else "unsigned"
        forms = {"json": f"{signed} JSON", "slack": "Slack messages", "discord": "Discord messages"}
        return f"{sent}, as {forms[self.body_format]}"


class WebhookSettings(BaseModel):
    webhook_url: _Url | None = Field(None, description="Where the monitor sends alerts.")
    webhook_secret: _Secret | None = Field(None, description="The key that signs them, in base64.")
    webhook_format: _Format | None = Field(
        None, description="`json`, `slack` or `discord`. Unset: by the URL's host."
    )
    webhook_events: _Events = Field(
        (),
        description="Any of `incidents`, `flags` and `verdicts`. "
        "Unset: all three, but no verdicts to Slack or Discord.",
    )
    webhook_classes: CommaList = Field(
        (),
        description=f"The classes whose flags are sent, or `{EVERY_CLASS}`. "
        "Unset: the urgent ones, such as `threat` and `self_harm`.",
    )
    webhook_include_text: bool = Field(False, description="Whether a flag is sent with its text.")
    webhooks: dict[str, Webhook] = Field(
        {}, description="More webhooks by name, each with those six settings, less `webhook_`."
    )

    @property
    def all_webhooks(self) -> dict[str, Webhook]:
        if self.webhook_url is None:
            return self.webhooks
        fields = {name: getattr(self, f"webhook_{name}") for name in Webhook.model_fields}
        return {DEFAULT_NAME: Webhook.model_construct(**fields)} | self.webhooks

    @field_validator("webhooks", mode="before")
    @classmethod
    def _names_are_plain(cls, webhooks: Any) -> Any:
        """A name goes into a consumer group's name, logs and metrics."""
        if not isinstance(webhooks, dict) or isinstance(webhooks.get("url"), str):
            raise ValueError("give each one a table with a name, such as [webhooks.on-call]")
        if not all(re.fullmatch(r"[a-z0-9_-]{1,40}", name) for name in webhooks):
            raise ValueError("a name is up to 40 small letters, digits, - and _")
        return webhooks

    @model_validator(mode="after")
    def _default_is_set_once(self) -> Self:
        if self.webhook_url and DEFAULT_NAME in self.webhooks:
            raise ValueError(f"webhooks: `{DEFAULT_NAME}` is webhook_url's name; choose another")
        return self
