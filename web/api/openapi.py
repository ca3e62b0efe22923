"""The OpenAPI document, made from the operations' own types."""

from collections.abc import Iterable, Sequence
from importlib.metadata import version
from inspect import getdoc
from typing import Any, get_args

import msgspec
from pydantic import TypeAdapter

from upstander.web.api.calls import BATCH_ITEMS, BODY_BYTES, Operation

_ABOUT = (
    f"Finds bullying and abuse in posts. A request may have {BODY_BYTES:,} bytes and "
    f"{BATCH_ITEMS:,} items. If the server has keys, every call needs one."
)
_REFERENCE = "#/components/schemas/"
_SECURITY = {
    "bearer": {"type": "http", "scheme": "bearer"},
    "key": {"type": "apiKey", "in": "query", "name": "key"},
}


def openapi_document(operations: Sequence[Operation[Any]]) -> dict[str, Any]:
    schemas, components = _schemas(
        kind
        for operation in operations
        for kind in (operation.request_type, operation.response_type, operation.dialect.error_type)
    )

    def content(kind: Any, **more: object) -> dict[str, Any]:
        return {"content": {"application/json": {"schema": schemas[kind], **more}}}

    def described(operation: Operation[Any]) -> dict[str, Any]:
        summary, _, description = (getdoc(operation.answer) or "").partition("\n\n")
        return {
            "operationId": operation.name,
            "tags": [operation.dialect.name],
            "summary": summary,
            "description": description,
            "security": [{operation.dialect.security: []}, {}],
            "requestBody": {
                "required": True,
                **content(operation.request_type, example=operation.example),
            },
            "responses": {
                "200": {"description": "The answer.", **content(operation.response_type)},
                "default": {
                    "description": "Why there is none.",
                    **content(operation.dialect.error_type),
                },
            },
        }

    return {
        "openapi": "3.1.0",
        "info": {"title": "Upstander", "version": version("upstander"), "description": _ABOUT},
        "paths": {operation.path: {"post": described(operation)} for operation in operations},
        "components": {"schemas": components, "securitySchemes": _SECURITY},
    }


def _schemas(types: Iterable[Any]) -> tuple[dict[Any, Any], dict[str, Any]]:
    """Each type's schema, by msgspec or by pydantic, and the components that they refer to."""
    structs, models = list[Any](), list[Any]()
    for kind in types:
        item, *_ = get_args(kind) or [kind]  # a union is of an item and a list of them
        (structs if issubclass(item, msgspec.Struct) else models).append(kind)
    of_structs, components = msgspec.json.schema_components(
        structs, ref_template=_REFERENCE + "{name}"
    )
    of_models, shared = TypeAdapter.json_schemas(
        [(kind, "validation", TypeAdapter(kind)) for kind in models],
        ref_template=_REFERENCE + "{model}",
    )
    schemas = dict(zip(structs, of_structs, strict=True))
    schemas |= {kind: schema for (kind, _), schema in of_models.items()}
    return schemas, dict(sorted((components | shared["$defs"]).items()))
