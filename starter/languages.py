"""Writes the language identifier's model: `python -m starter.languages`."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import wordfreq
from anyascii import anyascii
from numpy.typing import NDArray

from benchmarks import CORPORA
from starter.corpora import public_posts
from upstander.schemas.cleaning import Cleaning
from upstander.scoring.cleaning import clean
from upstander.scoring.cleaning.characters import code_points, is_latin
from upstander.scoring.kernels.compiled import Indices
from upstander.scoring.kernels.keys import word_keys
from upstander.scoring.languages.model import (
    BLOCK,
    BLOCK_BITS,
    COMMON,
    EDGE,
    ENGLISH,
    LETTER_BITS,
    MODEL_FILE,
    PROFILES,
    STEP,
    fingerprints,
)

Shares = dict[str, float]

CREDITS = (
    "wordfreq (Speer 2022; CC BY-SA 4.0)",
    "Tatoeba (Artetxe and Schwenk 2019; CC BY 2.0 FR)",
    "NTREX (Federmann et al. 2022; CC BY-SA 4.0)",
    "Jigsaw 2020 (CC0, text CC BY-SA)",
    "ToLD-Br (Leite et al. 2020; CC BY-SA 4.0)",
    "GermEval 2018 (Wiegand et al.; CC BY 4.0)",
    "MLMA (Ousidhoum et al. 2019; MIT)",
    "MPOLD (Chowdhury et al. 2020; Apache-2.0)",
    "PolEval 2019 (Ptaszynski et al.; BSD-3-Clause)",
    "BEEP (Moon et al. 2020; CC BY-SA 4.0)",
    "Curse detection data (2runo 2020; MIT)",
)
TABLES = """
    multi-tatoeba multi-ntrex multi-jigsaw2020-val pt-toldbr de-germeval2018 fr-mlma ar-mlma
    ar-mpold pl-poleval2019 ko-beep ko-curse
"""
PHRASES = Path(__file__).with_name("phrases") / "languages"
WORDFREQ_NAMES = {"id-MY": "ms", "no": "nb", "tl": "fil"}
UNSPACED = ("zh", "ja", "th", "ko")  # their letters say enough, so no words are listed
POOLS = {
    "und-Latn": "es fr de it pl tr hi-Latn id vi fi hu is lt lv ro sh sv tl",
    "und-Cyrl": "ru uk bg mk",
    "und-Arab": "ar fa ur",
    "und-Deva": "hi",
}
LISTED_IN_ENGLISH, LISTED_IF_COMMON, LISTED_OTHERWISE = 60_000, 24_000, 9_000
KEPT_GRAMS = (3000, 500, 1000)  # each profile's commonest letters, pairs and triples
# What English speakers type in games, chats and code review, and edited prose lacks.
CHAT = """
    gg ggs ggwp wp gj gl hf glhf ez ezz ezpz izi afk brb bbl gtg g2g ty tyvm thx tnx np nvm idk idc
    ikr imo imho irl jk kk ok okk oki lol lul lel lmao lmfao rofl kek kekw xd xdd omg omfg wtf wth
    ffs stfu gtfo kys smh tbh ngl fr frfr ong istg rn af asf tf wyd hbu wbu wya hmu ily ilu lmk
    pls plz plox sry soz cya ur u r y ya yea yah yep yup nah naw nope noob noobs nub nab newb rekt
    pwn pwned op nerf buff gank ganked ult ulti aoe dps xp hp mana mmr elo smurf dc rq ff lag ping
    mid bot top jg supp carry tank feed feeder ward wards def rax creep creeps rosh tp mia ss ks
    pog poggers sus rizz bruh bro bruv fam bae bestie finna tryna imma ima gon bout dat dis dem da
    doe tho cuz coz bc yall aint wat wut wha dont cant im ive haha hahaha hahahaha ahaha hehe hehehe
    hah heh hmm hm meh ugh oof uwu yeet lgtm ptal nit wip todo fixme repo async init impl config
    args kwargs param params enum bool int str var const def func ctx api cli ci pr
"""
_DEVANAGARI_SOUNDS = """
    क k ख kh ग g घ gh च ch छ ch ज j झ jh ञ n ट t ठ th ड d ढ dh ण n त t थ th द d ध dh न n प p फ f
    ब b भ bh म m य y र r ल l व v श sh ष sh स s ह h अ a आ A इ i ई I उ u ऊ U ऋ ri ए e ऐ ai ओ o औ au
    ऑ o ा A ि i ी I ु u ू U ृ ri े e ै ai ो o ौ au ॉ o ं N ँ N
"""
_SOUNDS = {
    ord(letter): sound for letter, sound in re.findall(r"(\S) (\S+)", _DEVANAGARI_SOUNDS)
} | dict.fromkeys(map(ord, "़्"), "")


def main() -> None:
    write(count())


def count() -> dict[str, Shares]:
    """Each language's words, commonest first, with their shares of its text."""
    tables = (CORPORA / f"tables/{name}.csv.gz" for name in TABLES.split())
    rows = pd.concat(pd.read_csv(table, keep_default_na=False) for table in tables)
    posts = rows.groupby("lang").text.agg(list).to_dict() | {"en": list(public_posts().text)}
    languages = {}
    for profile in PROFILES:
        if profile in POOLS:
            continue
        sources = [
            (0.6, _shares(_frequencies(profile))),
            (0.3, _shares(dict.fromkeys(posts.get(profile, ()), 1.0), discount=0.9)),
            (0.3 if profile == "hi-Latn" else 0.05, _shares(dict.fromkeys(_phrases(profile), 1.0))),
            (0.05, _shares({CHAT: 1.0} if profile == "en" else {})),
        ]
        words = _blend(sources)
        if profile != "en":
            words = _blend([(0.8, words), (0.2, _without_accents(words))])
        languages[profile] = words
    return languages


def _frequencies(profile: str) -> Shares:
    if profile == "hi-Latn":
        spelt: Shares = defaultdict(float)
        for word, share in _frequencies("hi").items():
            for spelling in () if word.isascii() else _romanised(word):
                spelt[spelling] += share
        return spelt
    if profile == "th":
        return {}
    name = WORDFREQ_NAMES.get(profile, profile)
    words = wordfreq.get_frequency_dict(name, "large" if profile == "en" else "small")
    common = list(words.items())[: 2 * _listed(profile) or 30_000]
    # wordfreq folds case, which loses Greek's final sigma.
    return {re.sub("σ$", "ς", word): share for word, share in common}


def _romanised(word: str) -> list[str]:
    """The usual ways to type a Hindi word in Latin letters."""
    word = re.sub("([क-ह]़?)(?![़ा-्])", r"\1ə", word.replace("ज़", "z"))
    sounds = re.sub("(?<=..)ə$", "", word.translate(_SOUNDS))
    # The inherent vowel is silent between two spoken syllables, counting from the word's end.
    vowel, consonant = "[aeiouəAIU]", "h?[b-df-hj-np-tv-z]"
    backwards = re.sub(f"({vowel}{consonant})ə(?={consonant}N?{vowel})", r"\1", sounds[::-1])
    sounds = backwards[::-1].replace("ə", "a")
    long = re.sub("A(?!$)", "aa", re.sub("I(?!N?$)", "ee", sounds)).replace("U", "oo")
    short = sounds.removesuffix("N").replace("v", "w")
    return [form.lower() for form in (sounds, long, short) if form.isascii()]


def _phrases(profile: str) -> Iterable[str]:
    if (file := PHRASES / f"{profile}.toml").exists():
        for section in tomllib.loads(file.read_text("utf-8")).values():
            for lines in section.values():
                yield from re.sub(r"\{\w+\}|[|()]", " ", lines).splitlines()


def _shares(texts: Mapping[str, float], discount: float = 0.0) -> Shares:
    """The words as the cleaner reads them. A discount keeps a word seen once from seeming common."""
    words = clean(list(texts), Cleaning())
    weights = np.repeat(list(texts.values()), np.diff(words.first))[words.spoken]
    spellings = words.spell(np.flatnonzero(words.spoken))
    counts = pd.Series(weights, spellings, float).groupby(level=0).sum()
    return ((counts - discount) / counts.sum()).to_dict()


def _without_accents(words: Shares) -> Shares:
    plain: Shares = defaultdict(float)
    for word, share in words.items():
        plain[anyascii(word).lower() if all(map(is_latin, word)) else word] += share
    return plain


def _blend(sources: list[tuple[float, Shares]]) -> Shares:
    total = sum(weight for weight, words in sources if words)
    blend: Shares = defaultdict(float)
    for weight, words in sources:
        for word, share in words.items():
            blend[word] += share * weight / total
    return dict(sorted(blend.items(), key=lambda item: (-item[1], item[0])))


def _listed(profile: str) -> int:
    if profile in UNSPACED:
        return 0
    if profile == "en":
        return LISTED_IN_ENGLISH
    return LISTED_IF_COMMON if profile in COMMON.split() else LISTED_OTHERWISE


def write(languages: dict[str, Shares]) -> None:
    spellings = {profile: _own_words(profile, languages)[:40_000] for profile in languages}
    for profile, members in POOLS.items():
        spellings[profile] = [word for name in members.split() for word in spellings[name][:5000]]
    np.savez_compressed(MODEL_FILE, **_word_arrays(languages), **_gram_arrays(spellings))
    print(f"{MODEL_FILE.name}: {MODEL_FILE.stat().st_size / 1e6:.2f} MB")


def _own_words(profile: str, languages: dict[str, Shares]) -> list[str]:
    """Without the English that every language's texts quote."""
    english = languages["en"]
    return [
        word
        for word, share in languages[profile].items()
        if profile == "en" or share > english.get(word, 0)
    ]


def _word_arrays(languages: dict[str, Shares]) -> dict[str, NDArray[np.generic]]:
    lists = []
    unlisted, rarest = np.zeros((2, len(PROFILES)), np.float32)
    for profile, shares in languages.items():
        if not (size := _listed(profile)):
            continue
        column, words = PROFILES.index(profile), _own_words(profile, languages)[:size]
        costs = -np.log([shares[word] for word in words])
        rarest[column] = costs[-1]
        unlisted[column] = -np.log(max(0.04, 1 - np.exp(-costs).sum()))
        prints = fingerprints(word_keys(words))
        lists.append(pd.DataFrame({"word": prints, "profile": column, "cost": costs}))
    rows = pd.concat(lists).drop_duplicates(["word", "profile"]).sort_values(["word", "profile"])
    listings = rows.groupby("word").size()
    english, foreign = (
        part.groupby("word").cost.min().reindex(listings.index)
        for part in (rows[rows.profile == ENGLISH], rows[rows.profile != ENGLISH])
    )
    leanings = (english - foreign).mask(foreign.isna(), -3).fillna(10).clip(-3, 10)
    gaps = np.diff(listings.index, prepend=np.uint64(0)).astype("<u4")
    return {
        "gap_bytes": gaps.view(np.uint8).reshape(-1, 4).T.copy(),  # like bytes compress together
        "listings": listings.to_numpy(np.uint8),
        "leanings": leanings.round().to_numpy(np.int8),
        "profiles": rows.profile.to_numpy(np.uint8),
        "costs": (rows.cost / STEP).round().to_numpy(np.uint8),
        "unlisted": unlisted,
        "rarest": rarest,
    }


def _gram_arrays(spellings: dict[str, list[str]]) -> dict[str, NDArray[np.generic]]:
    counts = [_gram_counts(spellings[profile]) for profile in PROFILES]
    kept = [
        order.nlargest(size).index
        for orders in counts
        for order, size in zip(orders, KEPT_GRAMS, strict=True)
    ]
    grams = np.unique(np.concatenate(kept))
    letters = grams[grams >> LETTER_BITS == 0]
    blocks = np.unique(letters[letters > 0x3000] >> BLOCK_BITS)
    columns = []
    for profile, orders in zip(PROFILES, counts, strict=True):
        chances = np.concatenate([_chances(grams, orders), _block_chances(blocks, orders[0])])
        never_seen = 4 if profile == "und-Latn" else 14
        columns.append(np.append(np.minimum(-np.log(chances), 14), never_seen))
    order = np.argsort(keys := np.concatenate([grams, blocks | BLOCK]))
    costs = np.round(np.array(columns)[:, [*order, -1]] / STEP).astype(np.uint8)
    return {"grams": np.diff(keys[order], prepend=0), "gram_costs": np.ascontiguousarray(costs)}


def _gram_counts(words: list[str]) -> list[pd.Series]:
    """How often each letter, pair and triple occurs."""
    codes = code_points("".join(f"  {word} " for word in words)).astype(np.int64)
    pairs = codes[1:-1] << LETTER_BITS | codes[2:]
    triples = codes[:-2] << 2 * LETTER_BITS | pairs
    inside = pairs != EDGE << LETTER_BITS | EDGE
    return [pd.Series(grams[inside]).value_counts() for grams in (codes[2:], pairs, triples)]


def _chances(grams: Indices, orders: list[pd.Series]) -> NDArray[np.float64]:
    """Of each n-gram's last letter after its others, with Witten-Bell smoothing."""
    chances = _block_chances((grams & (1 << LETTER_BITS) - 1) >> BLOCK_BITS, orders[0])
    for length, counts in enumerate(orders, 1):
        ends = grams & (1 << length * LETTER_BITS) - 1
        contexts = counts.groupby(counts.index.to_numpy() >> LETTER_BITS).agg(["sum", "size"])
        seen, kinds = contexts.reindex(ends >> LETTER_BITS, fill_value=0).to_numpy().T
        hits, spare = counts.reindex(ends, fill_value=0).to_numpy(), 3 * kinds + 1
        long_enough = grams >> (length - 1) * LETTER_BITS > 0
        chances = np.where(long_enough, (hits + spare * chances) / (seen + spare), chances)
    return chances


def _block_chances(blocks: Indices, letters: pd.Series) -> NDArray[np.float64]:
    shares = letters.groupby(letters.index.to_numpy() >> BLOCK_BITS).sum() / letters.sum()
    return (shares.reindex(blocks, fill_value=0).to_numpy() + 1e-6) / 2**BLOCK_BITS


if __name__ == "__main__":
    main()
