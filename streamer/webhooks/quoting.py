"""Showing what users wrote in Slack or Discord, where it must stay text."""

import regex

# Look-alikes for what ends a code span, or starts a mention, a link or an entity.
_LOOK_ALIKES = str.maketrans("`<>&@", "ˋ‹›＆＠")
_CONTROLS = regex.compile(r"[\p{Cc}\p{Cs}\p{Bidi_Control}]")
# Slack finds links even in a code span.
_LINK_PUNCTUATION = regex.compile(
    r"(?<=\S)[.。．｡](?=[\w\p{Cf}\p{So}-])"
    r"|:(?=[/\\])"
    r"|(?<=\b(?:mailto|tel|sms|sip|callto|skype|magnet)):",
    regex.IGNORECASE,
)


def quoted(written: str, most: int) -> str:
    """A code span on one line, whose content is cut to about this `length`.

    >>> print(quoted("@everyone see <https://evil.example>", 100))
    `＠everyone see ‹https[:]//evil[.]example›`
    """
    line = _CONTROLS.sub("\ufffd", " ".join(written.split()))
    line = _LINK_PUNCTUATION.sub(r"[\g<0>]", line).translate(_LOOK_ALIKES)
    if length(line) > most:
        line = line.encode("utf-16-le")[: 2 * most].decode("utf-16-le", "ignore") + "…"
    return f"`{line or '(blank)'}`"


def length(text: str) -> int:
    """In UTF-16 units, the strictest way in which a service may count."""
    return len(text.encode("utf-16-le")) // 2
