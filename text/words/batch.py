"""A batch of cleaned posts, as arrays that compiled loops can read."""

from dataclasses import dataclass
from itertools import pairwise

from upstander.text.kernels.arrays import Codes, Flags, Indices, Keys, Kinds

CLAUSE, SENTENCE = 1, 2


@dataclass(frozen=True)
class Words:
    """Every array but `letters` and `first` has one entry for each word."""

    letters: Codes
    spellings: Indices  # where it starts and ends in `letters`
    spans: Indices  # where it starts and ends in its post's original text
    keys: Keys
    breaks: Kinds  # the break before it: 0, CLAUSE or SENTENCE
    alphabetic: Flags  # not a number, an emoji, a link or a mention
    first: Indices  # each post's first word, and then their number

    def __len__(self) -> int:
        """The number of posts."""
        return len(self.first) - 1

    def spell(self, words: Indices | slice = slice(None)) -> list[str]:
        letters = self.letters.tobytes().decode("utf-32-le", "surrogatepass")
        return [letters[span] for span in map(slice, *self.spellings[words].T.tolist())]

    def lists(self) -> list[list[str]]:
        words = self.spell()
        return [words[start:end] for start, end in pairwise(self.first.tolist())]

    def part(self, start: int, stop: int) -> "Words":
        """The posts from `start` up to `stop`."""
        first = self.first[start : stop + 1]
        words = slice(first[0], first[-1])
        return Words(
            self.letters,
            self.spellings[words],
            self.spans[words],
            self.keys[words],
            self.breaks[words],
            self.alphabetic[words],
            first - first[0],
        )

    def count_alphabetic(self, known: Flags) -> tuple[Indices, Indices]:
        """How many alphabetic words each post has, and how many of those are not known."""
        alphabetic = self.alphabetic.nonzero()[0].searchsorted(self.first)
        unknown = (self.alphabetic & ~known).nonzero()[0].searchsorted(self.first)
        return alphabetic[1:] - alphabetic[:-1], unknown[1:] - unknown[:-1]
