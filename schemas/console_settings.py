"""The settings of `upstander console`."""

from typing import Self

from pydantic import AnyHttpUrl, BaseModel, Field, SecretStr, field_validator, model_validator

from upstander.schemas.feed import CommaList


class ConsoleSettings(BaseModel):
    console_url: str | None = Field(
        None, description="The address that people open, if it is not the console's own machine."
    )
    console_proxies: CommaList = Field(
        (), description="The addresses or networks of proxies whose `X-Forwarded-For` is believed."
    )
    console_session_hours: float = Field(
        12, gt=0, le=8760, description="How long a sign-in lasts at most."
    )
    console_idle_minutes: float = Field(
        60, gt=0, le=525_600, description="How long a sign-in lasts without use."
    )
    oidc_issuer: str | None = Field(None, description="An OpenID Connect provider's issuer URL.")
    oidc_client_id: str | None = Field(None, description="The console's id at that provider.")
    oidc_client_secret: SecretStr | None = Field(None, description="Its secret.")
    oidc_name_claim: str = Field(
        "email", description="The claim that holds an account's name. An email must be verified."
    )

    @field_validator("console_url")
    @classmethod
    def _as_an_origin(cls, written: str | None) -> str | None:
        """Spelt as browsers spell it, so that it can be compared with their headers."""
        if written is None:
            return None
        url = AnyHttpUrl(written)
        if url.path != "/" or url.query or url.fragment or url.username or url.password:
            raise ValueError("write only the scheme and the host, as in https://review.example.org")
        return str(url).removesuffix("/")

    @field_validator("oidc_issuer")
    @classmethod
    def _is_private(cls, written: str | None) -> str | None:
        if written is not None:
            url = AnyHttpUrl(written)
            if url.scheme != "https" and url.host not in ("localhost", "127.0.0.1", "[::1]"):
                raise ValueError("it must start with https://")
        return written

    @model_validator(mode="after")
    def _oidc_is_complete(self) -> Self:
        parts = (self.oidc_issuer, self.oidc_client_id, self.oidc_client_secret)
        if any(parts) and not all(parts):
            raise ValueError("oidc_issuer, oidc_client_id and oidc_client_secret need each other")
        return self
