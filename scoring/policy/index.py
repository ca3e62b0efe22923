"""A policy's terms, by their skeletons."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from upstander.schemas.policy import Policy
from upstander.scoring.cleaning.dictionary import Dictionary
from upstander.scoring.kernels.compiled import Codes, Indices, Kinds
from upstander.scoring.kernels.keys import KeyTable, word_keys
from upstander.scoring.policy.kernels.search import EVERYWHERE, Skeletons, bloom_filter, search
from upstander.scoring.policy.letters import ALPHABET, learn_characters, skeleton_of
from upstander.scoring.policy.terms import Term, term_of


class Listed(NamedTuple):
    """A term on one of a policy's lists. Sections are numbered as in `Policy.sections`."""

    written: str
    term: Term
    blocks: bool
    section: int


class TermIndex:
    def __init__(self, policy: Policy) -> None:
        by_skeleton: dict[str, list[Listed]] = defaultdict(list)
        for number, section in enumerate(policy.sections.values()):
            for terms, blocks in ((section.allow, False), (section.block, True)):
                for written in sorted(set(terms)):
                    if (term := term_of(written)).words:
                        by_skeleton[term.skeleton].append(Listed(written, term, blocks, number))
        self._listed: dict[tuple[int, int], list[Listed]] = {}
        for skeleton, alike in enumerate(by_skeleton.values()):
            for one in alike:
                self._listed.setdefault((skeleton, one.section), []).append(one)
        words = {word for own in by_skeleton.values() for one in own for word in one.term.words}
        self.words = Dictionary(sorted({word.lower() for word in words if word.isascii()}))
        self._skeletons = _skeletons(by_skeleton)

    def candidates(self, codes: Codes, bounds: Indices, sections: Indices) -> Indices:
        """Rows of post, start, end and skeleton, for the stretches that may be terms."""
        found, is_complete = search(codes, bounds, sections, ALPHABET, self._skeletons)
        if is_complete:
            return found
        learn_characters(codes)
        return self.candidates(codes, bounds, sections)

    def terms(self, skeleton: int, section: int) -> Sequence[Listed]:
        """Those with this skeleton that hold in a section."""
        shared = self._listed.get((skeleton, EVERYWHERE), [])
        own = self._listed.get((skeleton, section), shared)
        return shared if own is shared else own + shared


def _skeletons(by_skeleton: Mapping[str, Sequence[Listed]]) -> Skeletons:
    """The tables that the search reads."""
    first_words, terms, phrases = dict[str, None](), [], []
    for skeleton, alike in by_skeleton.items():
        for words, section in ((one.term.words, one.section) for one in alike):
            terms.append((skeleton, section))
            for earlier, word in zip(accumulate(words[:-1]), words[1:], strict=True):
                first_words[beginning := skeleton_of(earlier)] = None
                phrases.append((beginning + skeleton_of(word[0]), section))
    whole_words = dict.fromkeys(by_skeleton) | first_words
    others = {key[:end] for key in by_skeleton for end in range(1, len(key))} - whole_words.keys()
    spellings = (("".join(one.term.words) for one in alike) for alike in by_skeleton.values())
    lengths = (min(len(one.replace("ss", "ß")) for one in own) for own in spellings)
    return Skeletons(
        KeyTable(word_keys([*whole_words, *others])).slots,
        len(whole_words),
        np.fromiter(lengths, np.int64),
        _filter_of(terms),
        _filter_of(phrases),
    )


def _filter_of(listings: Sequence[tuple[str, int]]) -> Kinds:
    sections = np.array([section for _, section in listings], np.int64)
    return bloom_filter(word_keys(skeleton for skeleton, _ in listings), sections)
