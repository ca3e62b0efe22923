"""Posts that are costly to read, each with a disguised insult in its middle."""

import random
from string import ascii_lowercase

INSULT = "Shut up, you worthless 1d10t."
# The pieces of each are drawn at random, so that no cache helps.
PADDINGS = {
    "English": ["The garden is lovely. "],
    "a phrase ligature": ["\ufdfa"],
    "ligatures and letters": ["\ufdfa"] * 26 + [*ascii_lowercase],
    "a ligature in 25 letters": [*ascii_lowercase[:24], "\ufdfa"],
    "a ligature's entity": ["&#65018;"],
    "fractions": ["½"],
    "open emphasis": ["*a ", "~~b ", "||c "],
    "a word a line": ["a\n"],
    "emoji": ["😀"],
    "random words": [*ascii_lowercase, *"é1$*", *" " * 12],
    "random words with no spaces": [*ascii_lowercase, *"01,,,,,,"],
}


def padded(kind, size):
    """A post of about this many bytes."""
    padding = "".join(random.Random(0).choices(PADDINGS[kind], k=size))
    padding = padding.encode()[:size].decode(errors="ignore")
    return f"{padding[: len(padding) // 2]}.\n{INSULT}\n{padding[len(padding) // 2 :]}"
