"""From training rows to the matrix that a model is fitted on.

A recipe's terms and columns are chosen and fitted on those rows. It may also even out their
classes, and add variants of their posts.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Final

import numpy as np
from msgspec import structs
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.feature_selection import chi2

from upstander.schemas.card import CategoryColumn, Cleaning, Column, NumberColumn, Terms, Weighting
from upstander.schemas.errors import UpstanderError, import_extra
from upstander.schemas.post import FeatureValue, Post
from upstander.scoring.bundles.bundle import Bundle, Dense, Trees, assemble
from upstander.scoring.features.blocks import (
    Block,
    TermCounts,
    as_category,
    as_numbers,
    column_matrix,
    count_terms,
    hashing_block,
    matrix,
    vector_block,
    vocabulary_block,
)
from upstander.text.words import Words, clean
from upstander.trainer.dataset import Dataset, hold_out
from upstander.trainer.jobs import ProgressCallback
from upstander.trainer.models.catalogue import KINDS
from upstander.trainer.models.interface import TrainingSet
from upstander.trainer.recipe import Augmentation, Balancing, Columns, Feature, Recipe, Selection

_MIN_ROWS_OF_A_VALUE = 3  # a rarer answer could identify someone
_MAX_VALUES = 200
_PAGERANK_ROUNDS = 200
_VALIDATION_SHARE = 0.1
_GAPS_AT_ONCE = 32
_CONTEXT_WORDS = 20  # on either side of the gap
_WORDS_FOR_A_GAP = 20


@dataclass(frozen=True)
class Inputs:
    """Turns posts into a matrix. `scales` multiply it, and are later folded into the weights."""

    cleaning: Cleaning
    blocks: list[Block]
    columns: tuple[Column, ...]
    scales: NDArray[np.float32]

    def matrix(self, posts: Sequence[Post]) -> csr_matrix:
        words = clean([post.text for post in posts], self.cleaning)
        columns = column_matrix(self.columns, [post.features for post in posts])
        inputs = matrix(words, self.blocks, columns)
        inputs.data *= self.scales[inputs.indices]
        inputs.eliminate_zeros()  # XGBoost tells a stored zero from an absent one; serving doesn't
        return inputs

    def bundle(self, head: Dense | Trees, base: Bundle | None = None, **card_fields: Any) -> Bundle:
        """Pack these inputs with a head that was fitted on their matrix."""
        if isinstance(head, Dense):
            (weights, bias), *rest = head.layers
            head = replace(head, layers=[(weights * self.scales[:, None], bias), *rest])
        card_fields |= {"cleaning": self.cleaning, "columns": self.columns}
        return assemble(head, self.blocks, base, **card_fields)


def training_inputs(
    recipe: Recipe, data: Dataset, seed: int, progress: ProgressCallback
) -> tuple[Inputs, TrainingSet]:
    """Fit the recipe's inputs to the rows, and give their matrix, resampled as it says."""
    if (absent := data.absent_class) is not None:
        raise UpstanderError(f"No {absent} row is left to train on in one split; add such rows.")
    output: Final = "softmax" if len(data.classes) > 1 and data.exclusive else "sigmoid"
    if recipe.balancing.drop_duplicates:
        data = data.take(data.distinct_rows)
    held = None
    if KINDS[recipe.model.kind].needs_validation_set:
        data, held = map(data.take, hold_out(data, _VALIDATION_SHARE, seed))
    # The vocabulary comes before the variants, which would make any rare word look common.
    inputs = fit_inputs(recipe, data, seed)

    def training_set_of(rows: Dataset) -> TrainingSet:
        weights = rows.weights / rows.weights.mean() if np.ptp(rows.weights) else None
        return TrainingSet(inputs.matrix(rows.posts), rows.truth, rows.strata, weights, output)

    if recipe.augmentation:
        data = augment(recipe.augmentation, data, seed, progress)
    training_set = balance(recipe.balancing, training_set_of(data), seed)
    if held:
        training_set = replace(training_set, validation=training_set_of(held))
    return inputs, training_set


def fit_inputs(recipe: Recipe, data: Dataset, seed: int) -> Inputs:
    blocks = _blocks(recipe, data, seed) if recipe.features else []
    columns = fit_columns(recipe.columns, data)
    widths = [*(block.width for block in blocks), sum(len(column.inputs) for column in columns)]
    if not sum(widths):
        raise UpstanderError(
            "No term or answer is shared by several rows, so nothing can be learned; add rows."
        )
    weights = [*(feature.weight for feature in recipe.features), recipe.columns.weight]
    scales = np.repeat(weights, widths).astype(np.float32)
    if KINDS[recipe.model.kind].grows_trees:  # they have no layer to fold scales into, nor a need
        scales[:] = 1
    return Inputs(recipe.cleaning, blocks, columns, scales)


def fit_columns(settings: Columns, data: Dataset) -> tuple[Column, ...]:
    return tuple(_column(name, data.values(name), settings) for name in settings.use)


def _column(name: str, values: list[FeatureValue], settings: Columns) -> Column:
    numbers = as_numbers(values, log=settings.scaling == "log")
    known = numbers[~np.isnan(numbers)]
    if len(known) < len(values) - values.count(None) or not len(known):
        counts = Counter(filter(None, map(as_category, values))).most_common(_MAX_VALUES)
        usual = sorted(value for value, count in counts if count >= _MIN_ROWS_OF_A_VALUE)
        return CategoryColumn(name=name, values=tuple(usual))
    fill = float(known.mean() if settings.impute == "mean" else np.median(known))
    filled = np.nan_to_num(numbers, nan=fill)
    centre, scale = {
        "minmax": (filled.min(), np.ptp(filled)),
        "none": (0, 1),
    }.get(settings.scaling, (filled.mean(), filled.std()))
    return NumberColumn(
        name=name,
        log=settings.scaling == "log",
        fill=fill,
        centre=centre,
        scale=scale if np.ptp(filled) else 1,
    )


def _blocks(recipe: Recipe, data: Dataset, seed: int) -> list[Block]:
    words = clean(data.texts, recipe.cleaning)
    listed = [feature for feature in recipe.features if feature.has_vocabulary]
    counts = [_count(words, feature) for feature in listed]
    if recipe.selection:
        weightings = [feature.effective_weighting for feature in listed]
        counts = _select(recipe.selection, list(zip(counts, weightings, strict=True)), data)
    blocks = []
    for feature in recipe.features:
        if feature.has_vocabulary:
            blocks.append(vocabulary_block(counts.pop(0), feature.effective_weighting))
        elif feature.kind == "hashing":
            blocks.append(
                hashing_block(words, feature.terms, feature.effective_weighting, feature.buckets)
            )
        else:
            blocks.append(_word2vec(words, feature, seed))
    return blocks


def _count(words: Words, feature: Feature) -> TermCounts:
    counts = count_terms(words, feature.terms, feature.min_posts)
    too_many = len(counts.keys) > feature.max_terms
    return counts.select(_best(counts.posts, feature.max_terms)) if too_many else counts


def _word2vec(words: Words, feature: Feature, seed: int) -> Block:
    gensim = import_extra("gensim.models", "recipes")
    usual = set(_count(words, feature).names())
    if not usual:
        raise UpstanderError("No word is in several posts, so word2vec can't learn; add rows.")
    posts = [[word for word in post if word in usual] for post in words.lists()]
    vectors = gensim.Word2Vec(
        posts, vector_size=feature.dimensions, min_count=1, sg=1, epochs=10, workers=1, seed=seed
    ).wv
    return vector_block(vectors.index_to_key, vectors.vectors)


def _select(
    selection: Selection, counted: Sequence[tuple[TermCounts, Weighting]], data: Dataset
) -> list[TermCounts]:
    """Keep the best terms of all the vocabularies together."""
    scores = [_term_scores(selection, counts, weighting, data) for counts, weighting in counted]
    kept = np.zeros(sum(map(len, scores)), bool)
    kept[_best(np.concatenate(scores), selection.keep)] = True
    shares = np.split(kept, np.cumsum(list(map(len, scores)))[:-1])
    return [
        counts.select(np.flatnonzero(share))
        for (counts, _), share in zip(counted, shares, strict=True)
    ]


def _best(scores: NDArray[np.generic], keep: int) -> NDArray[np.intp]:
    return np.sort(np.argsort(scores, kind="stable")[::-1][:keep])


def pagerank(
    edges: csr_matrix, teleport: NDArray[np.float64], damping: float
) -> NDArray[np.float64]:
    """Weighted PageRank. A walker at a dead end teleports."""
    teleport = teleport / teleport.sum()
    leaving = np.ravel(edges.sum(axis=1))
    rank: NDArray[np.float64] = teleport
    for _ in range(_PAGERANK_ROUNDS):
        walked = damping * (edges.T @ (rank / np.where(leaving > 0, leaving, 1)))
        rank = walked + (1 - walked.sum()) * teleport
    return rank


def _term_scores(
    selection: Selection, counts: TermCounts, weighting: Weighting, data: Dataset
) -> NDArray[np.float64]:
    if selection.method == "frequency" or not len(counts.keys):
        return np.ravel(counts.matrix.sum(axis=0, dtype=np.float64))
    if selection.method == "chi2":
        weighted = matrix(counts.words, [vocabulary_block(counts, weighting)])
        return np.asarray(np.nan_to_num(chi2(weighted, data.strata)[0]))
    seeds = data.abusive if selection.method == "seeded-pagerank" else None
    ranks = _term_ranks(counts.words, seeds, selection.damping)
    return np.array([ranks.get(name, 0) for name in counts.names()])


def _term_ranks(words: Words, seeds: NDArray[np.bool_] | None, damping: float) -> dict[str, float]:
    """Words are nodes and pairs are edges. A pair's rank is the share of walkers that cross it."""
    singles, pairs = (count_terms(words, Terms(ngrams=(length, length))) for length in (1, 2))
    word_names, pair_names = singles.names(), pairs.names()
    place = {name: index for index, name in enumerate(word_names)}
    ends = np.array([[place[word] for word in name.split(" ")] for name in pair_names], int)
    first, second = ends.reshape(-1, 2).T
    crossings = np.ravel(pairs.matrix.sum(axis=0, dtype=np.float64))
    edges = csr_matrix((crossings, (first, second)), (len(place), len(place)))
    seeded = np.zeros(len(place)) if seeds is None else np.ravel(singles.matrix[seeds].sum(axis=0))
    rank = pagerank(edges, seeded.astype(float) if seeded.any() else np.ones(len(place)), damping)
    flow = damping * rank[first] * crossings / np.ravel(edges.sum(axis=1))[first]
    return dict(zip([*word_names, *pair_names], [*rank, *flow], strict=True))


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
    for start in range(0, len(gaps), _GAPS_AT_ONCE):
        progress("Writing variants of posts", start, len(gaps))
        batch = gaps[start : start + _GAPS_AT_ONCE]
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
            likeliest = self._model(**batch).logits.topk(_WORDS_FOR_A_GAP).indices.tolist()
        return [[self._tokenizer.decode([token]).strip() for token in row] for row in likeliest]

    def _without_masks(self, words: list[str]) -> str:
        return " ".join(words).replace(self._tokenizer.mask_token, "")
