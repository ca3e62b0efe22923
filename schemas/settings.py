"""Every setting, from flags, then `UPSTANDER_*` variables, then one TOML file."""

import os
import re
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Self

from pydantic import ConfigDict, Field, ValidationError, model_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from upstander.schemas.case_settings import CaseSettings
from upstander.schemas.classes import ClassInfo, configure_classes
from upstander.schemas.connection_settings import ConnectionSettings
from upstander.schemas.console_settings import ConsoleSettings
from upstander.schemas.errors import UpstanderError, explain
from upstander.schemas.feed import CommaList, Feed
from upstander.schemas.http_settings import HttpSettings
from upstander.schemas.incident_settings import IncidentSettings
from upstander.schemas.measuring_settings import MeasuringSettings
from upstander.schemas.webhook_settings import WebhookSettings

OUR_TOPICS = (
    "flags",
    "audits",
    "verdicts",
    "incidents",
    "dead-letters",
    "forgotten",
    "http-posts",
    "registry",
    "registry-files",
)
# Kubernetes describes each Service in variables, and those of `upstander-metrics` start as ours do.
_SERVICE_VARIABLE = re.compile(
    r"\w+_(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT_\d+_(TCP|UDP|SCTP)(_PROTO|_PORT|_ADDR)?)=.*"
    r"|\w+_PORT=(tcp|udp|sctp)://.*",
    re.IGNORECASE,
)


class Settings(
    ConsoleSettings,
    CaseSettings,
    WebhookSettings,
    HttpSettings,
    IncidentSettings,
    MeasuringSettings,
    ConnectionSettings,
):
    """Built directly, it reads nothing from the environment: see `load_settings`."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    post_topics: CommaList = Field(("posts",), description="The topics that hold posts.")
    prefix: str = Field(
        "upstander",
        pattern=r"^[A-Za-z0-9._-]{1,200}$",
        description="The prefix of Upstander's topics, consumer groups and Redis keys.",
    )
    feed: Feed = Field(Feed(), description="Where a message keeps each part of a post.")
    feeds: dict[str, Feed] = Field({}, description="A `feed` for each topic that differs.")
    classes: dict[str, ClassInfo] = Field(
        {}, description="What each of [your own classes](flags.md#your-own-classes) means."
    )
    include_text: bool = Field(True, description="Whether flags and audits carry the post's text.")
    batch_size: int = Field(5000, ge=1, description="The most messages in a batch.")
    batch_wait_ms: float = Field(5, ge=0, le=1000, description="How long a batch waits to fill.")
    session_timeout_seconds: float = Field(
        15, ge=1, description="How long a dead process keeps its partitions."
    )
    metrics_host: str = Field("127.0.0.1", description="Where metrics and health are served.")
    metrics_port: int | None = Field(
        None,
        ge=0,
        le=65535,
        description="Unset: the first free port from 9464 (worker) or 9480 (monitor).",
    )

    def topic(self, name: str) -> str:
        """The full name of one of `OUR_TOPICS`."""
        return f"{self.prefix}.{name}"

    @property
    def all_post_topics(self) -> tuple[str, ...]:
        """The platform's, and the one that `serve` writes."""
        return (*self.post_topics, self.topic("http-posts"))

    def feed_of(self, topic: str) -> Feed:
        return Feed() if topic == self.topic("http-posts") else self.feeds.get(topic, self.feed)

    @model_validator(mode="after")
    def _post_topics_are_not_ours(self) -> Self:
        if own := set(self.post_topics) & {self.topic(name) for name in OUR_TOPICS}:
            raise ValueError(f"post_topics: {own.pop()} is one of our own topics")
        return self


class _Environment(Settings, BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="UPSTANDER_", env_nested_delimiter="__", env_ignore_empty=True
    )


def load_settings(config: Path | None = None, **flags: Any) -> Settings:
    """Merge the three sources, and put their `classes` to use. A flag of None was not given."""
    _refuse_misspelt_variables()
    try:
        from_file = tomllib.loads(config.read_text("utf-8-sig")) if config else {}
    except OSError as error:
        raise UpstanderError(f"Can't read the settings in {config}: {error.strerror}.") from None
    except ValueError as error:
        raise UpstanderError(f"{config} is not valid TOML: {error}.") from None
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        settings = Settings(**_merged(from_file, _from_environment()) | given)
    except ValidationError as error:
        raise UpstanderError(f"A setting is wrong: {explain(error)}.") from None
    except SettingsError as error:
        raise UpstanderError(f"A setting is wrong: {error}.") from None
    configure_classes(settings.classes)
    return settings


def _from_environment() -> dict[str, Any]:
    source = EnvSettingsSource(_Environment)
    source.env_vars = {
        name: value
        for name, value in source.env_vars.items()
        if not _SERVICE_VARIABLE.fullmatch(f"{name}={value}")
    }
    return source()


def _refuse_misspelt_variables() -> None:
    """Otherwise a typo such as UPSTANDER_KAFKA_SSL=true would silently leave TLS off."""
    known = [name.upper() for name in (*Settings.model_fields, "config")]
    for variable in filter(None, map(re.compile(r"UPSTANDER_(\w+?)(__.*)?").fullmatch, os.environ)):
        name = variable[1]
        # Kubernetes makes the likes of UPSTANDER_REDIS_PORT for any Service that is so named.
        if name not in known and not re.search(r"(^|_)(SERVICE|PORT)(_|$)", name):
            for meant in get_close_matches(name, known, n=1, cutoff=0.7):
                raise UpstanderError(
                    f"{variable[0]} is not a setting; did you mean UPSTANDER_{meant}?"
                )


def _merged(lower: dict[str, Any], upper: dict[str, Any]) -> dict[str, Any]:
    nested = {
        name: _merged(lower[name], value)
        for name, value in upper.items()
        if isinstance(value, dict) and isinstance(lower.get(name), dict)
    }
    return lower | upper | nested
