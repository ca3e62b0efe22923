"""More training posts: a masked language model swaps or inserts a word, or one is deleted."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from upstander.schemas.errors import UpstanderError, import_extra
from upstander.trainer.progress import ProgressCallback
from upstander.trainer.recipes.recipe import Augmentation

_BATCH = 32
_CONTEXT_WORDS = 20  # on either side of the gap
_CANDIDATES = 20


def augment(
    settings: Augmentation, texts: Sequence[str], seed: int, progress: ProgressCallback
) -> list[str]:
    """One changed copy of each text, in order."""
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
    return [" ".join(filter(None, words)) for words in posts]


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
