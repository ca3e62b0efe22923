"""What every request for a page goes through, in this order:

1. Its host must be one of the console's.
2. Its session must have the page's role.
3. A form must be small and quick, come from our own page, and bear the session's CSRF token.
4. The page answers. Any failure becomes a page too, and nothing that was sent reaches the log.
"""

import asyncio
import logging
from dataclasses import replace
from urllib.parse import urlencode

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response

from upstander.cases.model import CaseRefused, NoSuchCase
from upstander.schemas.errors import UpstanderError, where_raised
from upstander.web.console.access.credentials import is_derived, new_token
from upstander.web.console.access.sessions import Session, find_session
from upstander.web.console.request import Console, Page, PageRequest
from upstander.web.console.routes import PAGES
from upstander.web.errors import Refused

log = logging.getLogger(__name__)

FORM_BYTES, STRANGERS_FORM_BYTES = 2_000_000, 16_000
_FORM_SECONDS = 30
_MENU = [page for page in PAGES if page.menu]
_WRONG_HOST = "This console does not answer at that name; set UPSTANDER_CONSOLE_URL to its address."
_WRONG_ORIGIN = (
    "That form came from an address that the console does not know as its own. "
    "If this is the right address, whoever runs Upstander must set UPSTANDER_CONSOLE_URL to it."
)


async def respond(console: Console, page: Page, http: Request) -> Response:
    site = console.site
    if not site.serves(http):
        return PlainTextResponse(_WRONG_HOST, 421)
    cookie = site.token(http)
    request = PageRequest(console, http, _MENU, cookie or new_token())
    try:
        is_use = "upstander-background" not in http.headers
        session = await run_in_threadpool(find_session, request.store, cookie, is_use=is_use)
        request = replace(request, session=session)
        response = await _admitted(page, request)
    except Exception as error:
        # The notice is left for later, since clearing it needs the database.
        response = _failure(replace(request, session=Session(request.account)), error)
    # Another site's form arrives without the cookie, and must not replace it.
    if not cookie and http.method == "GET" and "set-cookie" not in response.headers:
        site.set_token(http, response, request.token)
    return response


async def _admitted(page: Page, request: PageRequest) -> Response:
    is_post = request.http.method == "POST"
    if not request.account.role.covers(page.role):
        if request.is_signed_in:
            raise Refused("This page is for leads. If you need it, ask one of them.", 403)
        then = "" if is_post else urlencode({"then": request.http.scope["path"]})
        return request.redirect(f"/sign-in?{then}".removesuffix("?"))
    if is_post and page.submit:
        request = await _with_form(request)
        try:
            return await run_in_threadpool(page.submit, request)
        except (Refused, CaseRefused) as error:
            if not page.show:
                raise
            request = replace(request, refusal=_refusal(error))
    assert page.show
    return await run_in_threadpool(page.show, request)


async def _with_form(request: PageRequest) -> PageRequest:
    most, body = FORM_BYTES if request.is_signed_in else STRANGERS_FORM_BYTES, bytearray()
    try:
        async with asyncio.timeout(_FORM_SECONDS):
            async for chunk in request.http.stream():
                body += chunk
                if len(body) > most:
                    raise Refused(f"That is too much to send: the most is {most:,} bytes.", 413)
    except (TimeoutError, ClientDisconnect):
        raise Refused("The form did not arrive. Check your connection, and retry.", 408) from None
    request = replace(request, form=QueryParams(bytes(body)))
    if not request.console.site.is_same_origin(request.http):
        raise Refused(_WRONG_ORIGIN, 403)
    if not is_derived(request.form_text("csrf"), request.token, "csrf"):
        raise Refused("That page was out of date. Reload it, and try again.", 403)
    return request


def _refusal(error: Refused | CaseRefused) -> Refused:
    status = 404 if isinstance(error, NoSuchCase) else 409
    return error if isinstance(error, Refused) else Refused(str(error), status)


def _failure(request: PageRequest, error: Exception) -> Response:
    if isinstance(error, Refused | CaseRefused):
        status = _refusal(error).status
        return request.render("refused.html", status, status_code=status, reason=error)
    if isinstance(error, UpstanderError):
        log.warning("%s", error)
        return request.render("failed.html", 503, is_outage=True, detail=error)
    log.error("A page failed with %s.", where_raised(error))
    return request.render("failed.html", 500, is_outage=False, detail=type(error).__name__)
