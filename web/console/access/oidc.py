"""Single sign-on with OpenID Connect: the code flow with PKCE, through Authlib.

The state, the nonce and the verifier all derive from the browser's cookie. So nothing is stored
for a stranger, and a sign-in can only end in the browser in which it began.
"""

import logging
from collections.abc import Mapping
from typing import Any, NamedTuple

from upstander.schemas.errors import import_extra, safe_reason
from upstander.schemas.settings import Settings
from upstander.web.console.access.credentials import derive, is_derived
from upstander.web.errors import Refused

log = logging.getLogger(__name__)

CALLBACK = "/sign-in/oidc/callback"


class Identity(NamedTuple):
    name: str
    subject: str  # never changes, and is never given to anybody else


class Provider:
    def __init__(self, settings: Settings) -> None:
        assert settings.oidc_issuer and settings.oidc_client_secret
        registry = import_extra("authlib.integrations.starlette_client", "oidc").OAuth()
        discovery = f"{settings.oidc_issuer.removesuffix('/')}/.well-known/openid-configuration"
        self._claim = settings.oidc_name_claim
        self._client = registry.register(
            "provider",
            client_id=settings.oidc_client_id,
            client_secret=settings.oidc_client_secret.get_secret_value(),
            server_metadata_url=discovery,
            client_kwargs={"scope": "openid email profile", "code_challenge_method": "S256"},
        )

    async def sign_in_url(self, site: str, token: str) -> str:
        values = {name: derive(token, name) for name in ("state", "nonce", "code_verifier")}
        try:
            made = await self._client.create_authorization_url(site + CALLBACK, **values)
            return str(made["url"])
        except Exception as error:
            raise _failure(error) from None

    async def identity(self, site: str, token: str, answer: Mapping[str, str]) -> Identity:
        if "code" not in answer or not is_derived(answer.get("state", ""), token, "state"):
            raise Refused("Single sign-on was not finished. Please start it again.", 403)
        try:
            granted = await self._client.fetch_access_token(
                site + CALLBACK, code=answer["code"], code_verifier=derive(token, "code_verifier")
            )
            claims = await self._client.parse_id_token(granted, derive(token, "nonce"))
            if self._claim not in claims:  # some providers keep their ID tokens small
                more = await self._client.userinfo(token={**granted, "userinfo": claims})
                claims = {**claims, **more}
        except Exception as error:
            raise _failure(error) from None
        return Identity(self._name(claims), f"{claims['iss']} {claims['sub']}")

    def _name(self, claims: Mapping[str, Any]) -> str:
        name = claims.get(self._claim)
        # Outside ASCII, two people's names can fold to one.
        if not isinstance(name, str) or not name.isascii():
            raise Refused(f"Your sign-on service gave no usable {self._claim}. Ask a lead.", 403)
        if self._claim == "email" and claims.get("email_verified") not in (True, "true"):
            raise Refused("Your sign-on service has not verified your email address.", 403)
        return name


def _failure(error: Exception) -> Refused:
    log.warning("Single sign-on failed with %s; check the oidc settings.", safe_reason(error))
    return Refused("Single sign-on failed. Try again, or tell whoever runs Upstander.", 502)
