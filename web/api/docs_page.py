"""The OpenAPI document as one page, which has no script and loads nothing."""

import json
import re
from html import escape
from typing import Any

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>Upstander's API</title>
<style>
:root {{ color-scheme: light dark }}
body {{ font: 1rem/1.5 system-ui; max-width: 56rem; margin: 2rem auto; padding: 0 1rem }}
h3 {{ margin-top: 2.5rem }}
pre {{ background: #8882; padding: .75rem; white-space: pre-wrap }}
table {{ border-collapse: collapse; width: 100% }}
td, th {{ border-top: 1px solid #8885; padding: .3rem .6rem; text-align: left }}
</style>
<h1>Upstander's API</h1>
<p>{about} The <a href="openapi.json">OpenAPI document</a> has the same for programs.</p>
<h2>Calls</h2>
{calls}
<h2>Types</h2>
{types}
</html>
"""


def docs_page(document: dict[str, Any]) -> str:
    calls = (_call(path, methods["post"]) for path, methods in document["paths"].items())
    types = (_named_type(*one) for one in document["components"]["schemas"].items())
    about = _prose(document["info"])
    return _PAGE.format(about=about, calls="\n".join(calls), types="\n".join(types))


def _call(path: str, call: dict[str, Any]) -> str:
    request, answer, error = (
        part["content"]["application/json"]
        for part in (call["requestBody"], *call["responses"].values())
    )
    key = "?key=KEY" if "key" in call["security"][0] else "Authorization: Bearer KEY"
    return f"""<h3><code>POST {escape(path)}</code> ({escape(call["tags"][0])})</h3>
<p>{escape(call["summary"])} {_prose(call)}</p>
<pre>{escape(json.dumps(request["example"]))}</pre>
<table>
<tr><th>key<td><code>{key}</code>
<tr><th>request<td>{_type(request["schema"])}
<tr><th>answer<td>{_type(answer["schema"])}
<tr><th>error<td>{_type(error["schema"])}
</table>"""


def _named_type(name: str, schema: dict[str, Any]) -> str:
    rows = "".join(
        f"<tr><td><code>{escape(field)}</code><td>{_type(own)}"
        f"<td>{'required' if field in schema.get('required', ()) else ''}<td>{_prose(own)}"
        for field, own in schema.get("properties", {}).items()
    )
    content = f"<table>{rows}</table>" if rows else f"<p>{_type(schema)}</p>"
    return f'<h3 id="{escape(name)}">{escape(name)}</h3><p>{_prose(schema)}</p>{content}'


def _type(schema: dict[str, Any]) -> str:
    match schema:
        case {"$ref": reference}:
            name = escape(reference.rpartition("/")[2])
            return f'<a href="#{name}">{name}</a>'
        case {"anyOf": choices}:
            return " or ".join(map(_type, choices))
        case {"enum": values}:
            return ", ".join(f"<code>{escape(str(value))}</code>" for value in values)
        case {"const": value}:
            return _type({"enum": [value]})
        case {"items": items}:
            return f"list of {_type(items)}"
        case {"additionalProperties": dict(values)}:
            return f"map of names to {_type(values)}"
    return escape(schema.get("format") or schema.get("type", "any"))


def _prose(described: dict[str, Any]) -> str:
    return re.sub("`(.+?)`", r"<code>\1</code>", escape(described.get("description", "")))
