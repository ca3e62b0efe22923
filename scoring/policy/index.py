"""A policy's terms, by their skeletons."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from upstander.schemas.policy import Policy
from upstander.scoring.policy.kernels.outlines import EVERYWHERE, filters_of
from upstander.scoring.policy.kernels.search import INNOCENT_SLOTS, Skeletons, search
from upstander.scoring.policy.letters import ALPHABET, learn_characters, skeleton_of
from upstander.scoring.policy.spelling import may_spell
from upstander.scoring.policy.terms import Term, term_of
from upstander.text.cleaning.dictionary import Dictionary
from upstander.text.kernels.compiled import Codes, Indices
from upstander.text.kernels.keys import KeyTable, word_keys
from upstander.text.normalising.encoding import as_codes

_BYTES_WORTH_READING = 32  # of a table, for each character that is searched


@dataclass(frozen=True, eq=False, slots=True)
class Listed:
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
        self._spellings = [{(one.term, one.blocks) for one in own} for own in by_skeleton.values()]
        words = {word for own in by_skeleton.values() for one in own for word in one.term.words}
        self.words = Dictionary(sorted({word.lower() for word in words if word.isascii()}))
        self._skeletons = _skeletons(by_skeleton)

    def candidates(self, codes: Codes, bounds: Indices, sections: Indices) -> Indices:
        """Rows of post, start, end, skeleton and key, for the stretches that may be terms."""
        for table in (self._skeletons.filters, self._skeletons.slots):
            if len(codes) * _BYTES_WORTH_READING > table.nbytes:
                table.max()  # fills the processor's cache far sooner than look-ups would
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

    def learn_if_innocent(self, typed: str, skeleton: int, key: int) -> None:
        """Have the search pass over a candidate that is no term in any post, such as "as"."""
        if not any(may_spell(typed, term, blocks) for term, blocks in self._spellings[skeleton]):
            self._skeletons.innocent[key % INNOCENT_SLOTS] = key


def _skeletons(by_skeleton: Mapping[str, Sequence[Listed]]) -> Skeletons:
    """The tables that the search reads."""
    listed = [one for alike in by_skeleton.values() for one in alike]
    lines = [" ".join(map(skeleton_of, one.term.words)) for one in listed]
    sections = np.array([one.section for one in listed], np.int64)
    beginnings = (words for one in listed for words in accumulate(one.term.words[:-1]))
    first_words = dict.fromkeys(map(skeleton_of, beginnings))
    whole_words = dict.fromkeys(by_skeleton) | first_words
    others = {key[:end] for key in by_skeleton for end in range(1, len(key))} - whole_words.keys()
    spellings = (("".join(one.term.words) for one in alike) for alike in by_skeleton.values())
    lengths = (min(len(one.replace("ss", "ß")) for one in own) for own in spellings)
    fewest_letters = np.fromiter(lengths, np.int64)
    fewest_of_each = fewest_letters.repeat([len(alike) for alike in by_skeleton.values()])
    return Skeletons(
        KeyTable(word_keys([*whole_words, *others])).slots,
        len(whole_words),
        fewest_letters,
        filters_of(*as_codes(lines), sections, fewest_of_each),
        np.full(INNOCENT_SLOTS, -1),
    )
