"""The discovery document, from which Google's client libraries build their methods."""

from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse

from upstander.web.api.perspective.comments import OPERATIONS

_PARAMETERS = {
    "key": {"type": "string", "location": "query"},
    "alt": {"type": "string", "location": "query", "default": "json", "enum": ["json"]},
    "fields": {"type": "string", "location": "query"},
    "prettyPrint": {"type": "boolean", "location": "query"},
    "quotaUser": {"type": "string", "location": "query"},
}


async def discovery(request: Request) -> JSONResponse:
    """Clients send comments and keys to `rootUrl`, so it is the address that this one used."""
    is_secure = request.headers.get("x-forwarded-proto", "").startswith("https")
    root = request.base_url.replace(scheme="https") if is_secure else request.base_url
    return JSONResponse(_document(str(root)), headers={"Cache-Control": "no-store"})


def _document(root: str) -> dict[str, Any]:
    methods = {
        one.name: {
            "id": f"commentanalyzer.comments.{one.name}",
            "path": one.path.removeprefix("/"),
            "httpMethod": "POST",
            "parameters": {},
            "parameterOrder": [],
            "request": {"$ref": one.request_type.__name__},
            "response": {"$ref": one.response_type.__name__},
        }
        for one in OPERATIONS
    }
    messages = [
        kind.__name__ for one in OPERATIONS for kind in (one.request_type, one.response_type)
    ]
    return {
        "kind": "discovery#restDescription",
        "discoveryVersion": "v1",
        "id": "commentanalyzer:v1alpha1",
        "name": "commentanalyzer",
        "version": "v1alpha1",
        "title": "Upstander, in place of the Perspective API",
        "protocol": "rest",
        "rootUrl": root,
        "baseUrl": root,
        "servicePath": "",
        "parameters": _PARAMETERS,
        "resources": {"comments": {"methods": methods}},
        "schemas": {name: {"id": name, "type": "object", "properties": {}} for name in messages},
    }
