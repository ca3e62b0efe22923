"""HTML. A post may be shown as HTML or as plain text, so the words of both readings are kept.

A parser would not do: it takes "<you idiot>" for a tag, and an open comment hides the whole post.
"""

import html
import re
from collections.abc import Iterator
from functools import lru_cache

from upstander.text.normalising.edits import Edit, moved_to_end

_BLOCKS = "blockquote|br|dd|details|div|dl|dt|h[1-6]|hr|li|ol|p|pre|summary|table|tbody|thead|tr|ul"
_CELLS = "td|th"
_INLINE = (
    "a|abbr|b|bdi|bdo|big|cite|code|del|em|font|i|img|ins|kbd|mark|q|rp|rt|ruby|s|small|span"
    "|strike|strong|sub|sup|time|tt|u|wbr"
)
_NAMES = (
    "align|alt|cite|class|color|datetime|dir|face|height|href|id|lang|name|rel|size|src|start"
    "|style|target|title|translate|type|width"
)
_ATTRIBUTE = re.compile(
    rf"""\s++(?:{_NAMES}|(?:data|aria)-([\w-]++))=(?:"([^"<>]*+)"|'([^'<>]*+)'|([^\s"'<>]++))""",
    re.IGNORECASE,
)
_TAG = re.compile(
    rf"</?(?:(?P<block>{_BLOCKS})|(?P<cell>{_CELLS})|{_INLINE})"
    rf"(?P<attributes>(?:{_ATTRIBUTE.pattern})*+)\s*+/?>|<!--(?P<comment>[^<>]*?)-->",
    re.IGNORECASE,
)
# Values that say nothing: addresses, numbers, simple styles, and the terms that platforms write.
_TECHNICAL = re.compile(
    r"https?://\S*+|(?:[\s;]|\d++(?:px|%)?|#[0-9a-f]{3,6}\b|(?:background-)?color: ?#?\w++"
    r"|(?:_blank|auto|ellipsis|en|h-card|hashtag|invisible|ltr|me|mention|no|nofollow|noopener"
    r"|noreferrer|quote-inline|rtl|status-link|tag|u-url|ugc)\b)*+"
)
_LINK_TEXT = re.compile(r"https?://|www\.|[@#]")
_GAP = re.compile(r"(?:</[a-z]++>)*+(?:[.,!?:;)']*+(?:\s|<br|</p>|$))")
_ENTITY = re.compile(
    r"&(?:amp;){0,2}(#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[a-zA-Z][a-zA-Z0-9]{1,31});"
)


def remove_tags(text: str) -> Iterator[Edit]:
    """Words in comments and attributes move to the end, where they cannot break up a word."""
    moved: list[tuple[int, int]] = []
    in_link = False
    for tag in _TAG.finditer(text):
        start, end = tag.span()
        # What follows a link or a mention must not become part of it.
        ends_link = in_link and tag[0].lower() == "</a>"
        in_link = not ends_link and (in_link or bool(_LINK_TEXT.match(text, end)))
        if tag["block"]:
            yield start, end, "\n" if start > 0 and end < len(text) else ""
        else:
            is_gap = tag["cell"] or (ends_link and not _GAP.match(text, end))
            yield start, end, " " if is_gap else ""
        if tag["comment"]:
            moved.append(tag.span("comment"))
        elif tag["attributes"]:
            for attribute in _ATTRIBUTE.finditer(text, *tag.span("attributes")):
                moved += (attribute.span(part) for part in range(1, 5) if attribute[part])
    for start, end in moved:
        if not _TECHNICAL.fullmatch(text, start, end):
            yield from moved_to_end(text, start, end)


def decode_entities(text: str) -> Iterator[Edit]:
    for entity in _ENTITY.finditer(text):
        if len(character := _character(entity[1])) <= 1:
            yield *entity.span(), character


@lru_cache(maxsize=1024)
def _character(name: str) -> str:
    return html.unescape(f"&{name};")
