"""Markdown and Discord's forms. No parser of them gives the places of what is inside a line."""

import re
import sys
from collections.abc import Iterator

from upstander.text.normalising.edits import Edit, moved_to_end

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
    """Only marks that pair up go, so "ki||" and "f*ck" stay."""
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
