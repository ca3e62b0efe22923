"""Removes markup: HTML, Markdown and Discord's forms.

A post may be shown as HTML or as plain text, so the words that either would show are kept. Parsers
would not do. An HTML parser takes "<you idiot>" for a tag, and lets an open comment hide the whole
post. No Markdown parser gives the places of what is inside a line.
"""

import html
import re
import sys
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

_DISCORD = re.compile(
    r"<(?:(?P<mention>@[!&]?\d++)|a?(?P<emoji>:\w++:)\d++|#\d++|t:\d++(?::[a-zA-Z])?)>", re.ASCII
)
_LINK = re.compile(
    r"""\[(?P<label>[^\[\]]*+)\]\(<?https?://[^\s()\[\]<>]*+>?(?P<title>\ "[^"\[\]]*+")?\)"""
)
_OPENING = re.compile(
    r"""
    (?=[h@|~_`*])  # which only makes the search quicker
    (?:
        https?://[^\s|*]*+ | (?<!\w)@\w++  # links and handles keep their underscores
      | (\|\||~~|__) (?!\s)
      | (`) (?=[^\W_]{1,40}+`)
      | (?<![\w*]) (\*{1,3}+) (?=[^\s*])
    )
    """,
    re.VERBOSE,
)
_CLOSING = {
    **{mark: re.compile(rf"(?<!\s){re.escape(mark)}") for mark in ("||", "~~", "__", "`")},
    **{"*" * n: re.compile(rf"(?<=[^\s*])\*{{{n}}}(?![\w*])") for n in (1, 2, 3)},
}
_LONGEST_EMPHASIS = 300
_STARRED_WORD = re.compile(r"(?<![\w*])\w*+\*\*[\w*]++")
_BOLD = re.compile(r"(?<!\*)(\*{2,3}+)(\w++)\1(?!\*)")
_FEWEST_BOLD_LETTERS = 4  # with fewer, as in "a**h**e", the stars stand for letters


def remove_tags(text: str) -> Iterator[Edit]:
    """Remove HTML tags. Words in them move to the end, where they cannot break up a word."""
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
        if len(character := entity_character(entity[1])) <= 1:
            yield *entity.span(), character


@lru_cache(maxsize=1024)
def entity_character(name: str) -> str:
    """What "&name;" stands for. It is longer than a character if HTML has no such entity."""
    return html.unescape(f"&{name};")


def replace_discord_forms(text: str) -> Iterator[Edit]:
    for form in _DISCORD.finditer(text):
        start, end = form.span()
        if form["mention"]:
            before, after = text[start - 1 : start], text[end : end + 1]
            yield start, end, f"{' ' * before.isalnum()}@user{' ' * after.isalnum()}"
        else:
            yield start, end, form["emoji"] or " "


def remove_link_targets(text: str) -> Iterator[Edit]:
    titles: list[Edit] = []
    for link in _LINK.finditer(text):
        yield link.start(), link.start("label"), ""
        yield link.end("label"), link.end(), " " if "://" in link["label"] else ""
        if link["title"]:
            titles += moved_to_end(text, *link.span("title"))
    yield from titles


def remove_emphasis(text: str) -> Iterator[Edit]:
    """Remove the marks that pair up, so "ki||" and "f*ck" stay."""
    closings: dict[str, int] = {}  # each mark's next, kept so that no text is searched twice
    at = 0
    while opening := _OPENING.search(text, at):
        start, at = opening.span()
        if not opening.lastindex:
            continue
        mark = opening[0]
        if closings.get(mark, -1) < at:
            closing = _CLOSING[mark].search(text, at)
            closings[mark] = closing.start() if closing else sys.maxsize
        end = closings[mark]
        if end - at <= _LONGEST_EMPHASIS and text.find("\n", at, end) < 0:
            yield start, at, ""
            yield end, (at := end + len(mark)), ""
        else:
            at = start + 1


def remove_bold_in_words(text: str) -> Iterator[Edit]:
    if text.count("**") < 2:
        return
    for word in _STARRED_WORD.finditer(text):
        if len(word[0]) - word[0].count("*") >= _FEWEST_BOLD_LETTERS:
            for bold in _BOLD.finditer(text, *word.span()):
                yield bold.start(), bold.start(2), ""
                yield bold.end(2), bold.end(), ""
