"""The templates, and the files that pages link to."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from upstander.cases.readable import readable
from upstander.schemas.classes import abuse_among, calls_for_help, is_abuse
from upstander.web.console import wording

_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


class StaticFile(NamedTuple):
    content: bytes
    media_type: str
    url: str  # it changes with the content, so browsers may keep the file for good


@cache
def static_files() -> dict[str, StaticFile]:
    files = {}
    for path in Path(__file__).with_name("static").iterdir():
        if media_type := _MEDIA_TYPES.get(path.suffix):
            content = path.read_bytes()
            url = f"/static/{path.name}?v={hashlib.sha256(content).hexdigest()[:12]}"
            files[path.name] = StaticFile(content, media_type, url)
    return files


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    words = (wording.ago, wording.class_label, wording.count, wording.duration)
    filters = (*words, wording.language_name, wording.visible, abuse_among)
    environment.filters |= {function.__name__: function for function in filters}
    tests: dict[str, Any] = {"abuse": is_abuse, "call_for_help": calls_for_help}
    environment.tests |= tests
    shares = (wording.percent, wording.range_of, wording.short_period)
    environment.globals |= {function.__name__: function for function in shares}
    environment.globals["figures"] = wording.FIGURES
    environment.globals |= {"readable": readable, "static": lambda name: static_files()[name].url}
    return environment


TEMPLATES = _environment()
