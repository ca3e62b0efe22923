"""Hindi as people type it in Latin letters, for which there is no list of frequencies."""

import re

# A capital is a long vowel, or a nasal one.
_DEVANAGARI_SOUNDS = """
    क k ख kh ग g घ gh च ch छ ch ज j झ jh ञ n ट t ठ th ड d ढ dh ण n त t थ th द d ध dh न n प p फ f
    ब b भ bh म m य y र r ल l व v श sh ष sh स s ह h अ a आ A इ i ई I उ u ऊ U ऋ ri ए e ऐ ai ओ o औ au
    ऑ o ा A ि i ी I ु u ू U ृ ri े e ै ai ो o ौ au ॉ o ं N ँ N
"""
_SOUNDS = {
    ord(letter): sound for letter, sound in re.findall(r"(\S) (\S+)", _DEVANAGARI_SOUNDS)
} | dict.fromkeys(map(ord, "़्"), "")


def romanised(word: str) -> list[str]:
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
