"""The public corpora in other languages, each with the labels that it can vouch for."""

from collections.abc import Iterator

import pandas as pd

from starter.data.files import table
from starter.labels import labelled, only_if

CREDITS = (
    "Jigsaw 2020, Multilingual Toxic Comments, validation set (labels CC0, text CC BY-SA)",
    "Leite et al. 2020, ToLD-Br (CC BY-SA 4.0)",
    "Wiegand et al. 2018, GermEval 2018 (CC BY 4.0)",
    "Goldzycher et al. 2024, German Adversarial Hate Speech (CC BY 4.0)",
    "Ousidhoum et al. 2019, Multilingual and Multi-Aspect Hate Speech (MIT)",
    "Chowdhury et al. 2020, Arabic Multi-Platform Offensive Language (Apache-2.0)",
    "Ptaszynski et al. 2019, PolEval 2019 cyberbullying (BSD-3-Clause)",
    "Deng et al. 2022, COLD (Apache-2.0)",
    "Moon et al. 2020, BEEP! (CC BY-SA 4.0)",
    "2runo 2020, Curse Detection Data (MIT)",
    "Inspection AI, Japanese Toxic Dataset (Apache-2.0)",
    "Tatoeba's contributors; Artetxe and Schwenk 2019 (CC BY 2.0 FR)",
    "Federmann et al. 2022, NTREX-128 (CC BY-SA 4.0)",
)


def multilingual_posts() -> pd.DataFrame:
    return pd.concat([*_offence(), *_hate(), *_parallel()], ignore_index=True)


def _offence() -> Iterator[pd.DataFrame]:
    for name in ("multi-jigsaw2020-val", "ar-mpold", "pl-poleval2019"):
        rows = table(name)
        yield labelled(name, rows.text, rows.lang, abusive=rows.abusive)
    rows = table("pt-toldbr")
    hate = rows[["homophobia", "racism", "misogyny", "xenophobia"]].max(axis=1)
    insult, hate = (rows.insult / 2).clip(0, 1), (hate / 2).clip(0, 1)
    abusive = pd.concat([insult, hate, rows.votes / 5], axis=1).max(axis=1)  # swearing counts less
    yield labelled(
        "pt-toldbr", rows.text, "pt", abusive=abusive, insult=insult, identity_attack=hate
    )
    rows = table("de-germeval2018")
    abusive = rows.label.map({"OTHER": 0.03, "PROFANITY": 0.5}).fillna(1)
    insult = rows.label.map({"OTHER": 0, "PROFANITY": 0, "INSULT": 1})
    yield labelled("de-germeval2018", rows.text, "de", abusive=abusive, insult=insult)
    rows = table("ko-beep")
    abusive = rows.label.map({"none": 0.02, "offensive": 0.65, "hate": 1})
    biased = (rows.bias != "none") * abusive * 0.7
    yield labelled("ko-beep", rows.text, "ko", abusive=abusive, identity_attack=biased)
    rows = table("ko-curse")
    yield labelled("ko-curse", rows.text, "ko", abusive=0.03 + 0.82 * rows.abusive)
    rows = table("ja-inspection")
    yield labelled("ja-inspection", rows.text, "ja", abusive=(1.5 * rows.score).clip(0, 1))


def _hate() -> Iterator[pd.DataFrame]:
    rows = table("de-gahd")
    yield labelled(
        "de-gahd", rows.text, "de", abusive=only_if(rows.abusive == 1), identity_attack=rows.abusive
    )
    rows = table("zh-cold")
    hate = 0.7 * rows.abusive
    yield labelled("zh-cold", rows.text, "zh", abusive=0.85 * rows.abusive, identity_attack=hate)
    for name in ("fr-mlma", "ar-mlma"):  # found by slurs, so even their normal rows are rough
        rows = table(name)
        yield labelled(name, rows.text, rows.lang, abusive=0.4 + 0.45 * rows.abusive)


def _parallel() -> Iterator[pd.DataFrame]:
    """Everyday sentences and news. Nobody labelled them, and a few are rude."""
    for name in ("multi-tatoeba", "multi-ntrex"):
        rows = table(name)
        yield labelled(name, rows.text, rows.lang, abusive=0.01)
