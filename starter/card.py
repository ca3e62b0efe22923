"""What the starters' cards say. The settings were chosen on the development halves."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from starter.data import english, multilingual, toxic_bert
from starter.encoder import network, vocabulary
from starter.first_stage import word_vectors
from starter.labels import HARMS, OUTPUTS
from upstander.schemas.card import CascadeCard, EncoderCard, Exit
from upstander.scoring.bundles.bundle import Bundle

RUN_ON_WINDOW = 8
PASSAGE_LENGTH, LENGTH_PENALTY = 280, 0.35
THRESHOLDS = {
    "insult": 0.24,
    "threat": 0.2,
    "identity_attack": 0.24,
    "sexual_harassment": 0.2,
    "self_harm": 0.2,
}
FAST_THRESHOLDS = {
    "insult": 0.24,
    "threat": 0.2,
    "identity_attack": 0.22,
    "sexual_harassment": 0.2,
    "self_harm": 0.08,
}
# To each exit, for English and for the rest. Lower gates are more accurate, and slower.
_GATES = ((-0.9, None), (-0.7, -2.5), (0.3, -2.0))
# Threats and self-harm are often in plain words, which the first stage sees only faintly.
_SHARES = {"threat": 0.8, "sexual_harassment": 0.7, "self_harm": 0.8}
_GATE_SHIFTS = {
    "insult": 0.4,
    "threat": 2.5,
    "identity_attack": 0.4,
    "sexual_harassment": 1.0,
    "profanity": None,
    "self_harm": 2.5,
}
ENCODER = EncoderCard(
    pieces=len(network.vocabulary().pieces),
    width=384,
    heads=12,
    feed_forward=1536,
    exits=tuple(
        Exit(depth=depth, english_gate=english_gate, other_gate=other_gate)
        for depth, (english_gate, other_gate) in zip(network.EXITS, _GATES, strict=True)
    ),
    shares=tuple(_SHARES.get(output, 0.55) for output in OUTPUTS),
    gate_shifts=tuple(_GATE_SHIFTS.get(output, 0) for output in OUTPUTS),
    window_gate=-0.8,
    window_penalty=0.3,
    most_passages=24,
)

CREDITS = (
    f"{network.BASE} (Apache-2.0), which the second stage is fine-tuned from",
    *english.CREDITS,
    *multilingual.CREDITS,
    f"{toxic_bert.NAME} (Apache-2.0), for soft labels and scores of single words",
    f"{word_vectors.ENCODER} (Apache-2.0), for the vectors of single words",
    "Speer 2022, wordfreq (data CC BY-SA 4.0), for word pieces and for identifying languages",
    "Model-written, model-labelled posts and templates of this project's own",
)
NOTES = (
    "self_harm is a call for help, and does not raise the overall score. It was learnt from "
    "model-written posts and unchecked statements of distress, and was never tested clinically.",
    "Threats and sexual harassment were learnt mostly from model-written posts.",
    "No class covers grooming, doxxing or images.",
    "Scores are calibrated for traffic of which 5% is abusive.",
    "Profanity is scored but has no threshold, so it flags nothing.",
    "The validation figures are for held-out rows of the training corpora. "
    "docs/starter-model.md has figures for sets that it never saw, in each language.",
)


def as_starter(first: Bundle, encoder: EncoderCard, arrays: Mapping[str, NDArray[Any]]) -> Bundle:
    fields = _fields("starter", THRESHOLDS, vocabulary.LANGUAGES, encoder)
    return Bundle.build(first.card.model_copy(update=fields), {**first.arrays, **arrays})


def as_fast_starter(first: Bundle) -> Bundle:
    return first.with_card(**_fields("starter-fast", FAST_THRESHOLDS, ("en",), None))


def _fields(
    name: str, thresholds: dict[str, float], languages: tuple[str, ...], encoder: EncoderCard | None
) -> dict[str, Any]:
    cascade = CascadeCard(
        languages=languages,
        abusive_classes=HARMS,
        passage_length=PASSAGE_LENGTH,
        length_penalty=LENGTH_PENALTY,
        encoder=encoder,
    )
    about = {"name": name, "credits": CREDITS, "notes": NOTES}
    return about | {"run_on_window": RUN_ON_WINDOW, "thresholds": thresholds, "cascade": cascade}
