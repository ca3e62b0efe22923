"""Changes to the training rows: evening out their classes, and adding variants of their posts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import structs

from upstander.schemas.errors import UpstanderError, import_extra
from upstander.trainer.dataset import Dataset
from upstander.trainer.jobs import ProgressCallback
from upstander.trainer.models.interface import TrainingSet
from upstander.trainer.recipe import Augmentation, Balancing

_BATCH = 32
_CONTEXT_WORDS = 20  # on either side of the gap
_CANDIDATES = 20


def balance(settings: Balancing, training_set: TrainingSet, seed: int) -> TrainingSet:
    if settings.method == "none":
        return training_set
    if settings.method == "class-weights":
        return replace(training_set, weights=training_set.row_weights(balanced=True))
    if (training_set.truth.sum(axis=1) > 1).any() or training_set.weights is not None:
        raise UpstanderError(
            f"{settings.method} needs unweighted rows that are each in one class; "
            'set balancing.method = "class-weights".'
        )
    if settings.method == "undersample":
        sampler = import_extra("imblearn.under_sampling", "recipes").RandomUnderSampler()
    else:
        library = import_extra("imblearn.over_sampling", "recipes")
        neighbours = min(settings.neighbours, int(np.bincount(training_set.strata).min()) - 1)
        sampler = (
            library.SMOTE(k_neighbors=neighbours) if neighbours else library.RandomOverSampler()
        )
    matrix, strata = sampler.set_params(random_state=seed).fit_resample(
        training_set.matrix, training_set.strata
    )
    matrix.eliminate_zeros()
    truth = np.equal.outer(strata, np.arange(training_set.truth.shape[1]))
    return replace(training_set, matrix=matrix, truth=truth, strata=strata)


def augment(
    settings: Augmentation, data: Dataset, seed: int, progress: ProgressCallback
) -> Dataset:
    """The rows, and then their copies, each with one word swapped, inserted or deleted."""
    texts = data.texts * settings.copies
    random = np.random.default_rng(seed)
    posts = [text.split() for text in texts]
    gaps: list[tuple[int, int, str]] = []  # a post, a place in it, and the word that was there
    for row, words in enumerate(posts):
        change = random.choice(["swap", "insert", "delete"]) if len(words) > 1 else "insert"
        place = int(random.integers(len(words) + (change == "insert")))
        old = "" if change == "insert" else words.pop(place)
        if change != "delete":
            gaps.append((row, place, old))

    filler = _MaskFiller(settings)
    gaps.sort(key=lambda gap: len(texts[gap[0]]))  # similar lengths need less padding
    for start in range(0, len(gaps), _BATCH):
        progress("Writing variants of posts", start, len(gaps))
        batch = gaps[start : start + _BATCH]
        sides = [(posts[row][:place], posts[row][place:]) for row, place, _ in batch]
        for (row, place, old), candidates in zip(batch, filler.fill_gaps(sides), strict=True):
            fresh = (word for word in candidates if word.isalpha() and word.lower() != old.lower())
            posts[row].insert(place, next(fresh, old))
    copies = data.take(np.arange(len(texts)) % len(data))
    for row, words in enumerate(posts):
        copies.posts[row] = structs.replace(copies.posts[row], text=" ".join(filter(None, words)))
    return Dataset.concatenate([data, copies])


class _MaskFiller:
    def __init__(self, settings: Augmentation) -> None:
        self._torch = import_extra("torch", "augment")
        transformers = import_extra("transformers", "augment")
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(settings.model)
            self._model = transformers.AutoModelForMaskedLM.from_pretrained(
                settings.model,
                use_safetensors=True,
                dtype="bfloat16" if settings.bfloat16 else "float32",
            )
        except (OSError, ValueError):
            raise UpstanderError(
                f"The masked language model {settings.model} can't be loaded; check its name and "
                "the network, or give a folder with safetensors weights."
            ) from None

    def fill_gaps(self, sides: Sequence[tuple[list[str], list[str]]]) -> list[list[str]]:
        """The likeliest words between each pair of sides."""
        mask = self._tokenizer.mask_token
        prompts = [
            f"{self._without_masks(before[-_CONTEXT_WORDS:])[-200:]} {mask} "
            f"{self._without_masks(after[:_CONTEXT_WORDS])[:200]}"
            for before, after in sides
        ]
        batch = self._tokenizer(prompts, padding=True, truncation=True, return_tensors="pt")
        gaps = (batch["input_ids"] == self._tokenizer.mask_token_id).int().argmax(dim=1)

        def select_masked_states(_: Any, states: tuple[Any]) -> Any:
            """Scoring the vocabulary at every place would cost as much as the rest of the model."""
            return states[0][range(len(gaps)), gaps]

        last = self._model.get_output_embeddings()
        with last.register_forward_pre_hook(select_masked_states), self._torch.inference_mode():
            likeliest = self._model(**batch).logits.topk(_CANDIDATES).indices.tolist()
        return [[self._tokenizer.decode([token]).strip() for token in row] for row in likeliest]

    def _without_masks(self, words: list[str]) -> str:
        return " ".join(words).replace(self._tokenizer.mask_token, "")
