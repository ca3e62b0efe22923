"""The OpenAPI document, made from the operations' own types."""

from collections.abc import Sequence
from importlib.metadata import version
from inspect import getdoc
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import JsonSchemaMode

from upstander.web.api.bodies import BODY_BYTES
from upstander.web.api.operations import BATCH_ITEMS, Operation

_ABOUT = (
    f"Finds bullying and abuse in posts. A request may have {BODY_BYTES:,} bytes and "
    f"{BATCH_ITEMS:,} items. If the server has keys, every call needs one."
)
_SECURITY = {
    "bearer": {"type": "http", "scheme": "bearer"},
    "key": {"type": "apiKey", "in": "query", "name": "key"},
}


def openapi_document(operations: Sequence[Operation[Any]]) -> dict[str, Any]:
    mode: JsonSchemaMode = "validation"
    types = [
        ((one.name, part), mode, TypeAdapter(kind))
        for one in operations
        for part, kind in (
            ("request", one.request_type),
            ("response", one.response_type),
            ("error", one.dialect.error_type),
        )
    ]
    schemas, shared = TypeAdapter.json_schemas(types, ref_template="#/components/schemas/{model}")

    def content(operation: Operation[Any], part: str, **more: object) -> dict[str, Any]:
        schema = schemas[(operation.name, part), mode]
        return {"content": {"application/json": {"schema": schema, **more}}}

    def described(one: Operation[Any]) -> dict[str, Any]:
        summary, _, description = (getdoc(one.answer) or "").partition("\n\n")
        return {
            "operationId": one.name,
            "tags": [one.dialect.name],
            "summary": summary,
            "description": description,
            "security": [{one.dialect.security: []}, {}],
            "requestBody": {"required": True, **content(one, "request", example=one.example)},
            "responses": {
                "200": {"description": "The answer.", **content(one, "response")},
                "default": {"description": "Why there is none.", **content(one, "error")},
            },
        }

    return {
        "openapi": "3.1.0",
        "info": {"title": "Upstander", "version": version("upstander"), "description": _ABOUT},
        "paths": {one.path: {"post": described(one)} for one in operations},
        "components": {"schemas": shared["$defs"], "securitySchemes": _SECURITY},
    }
