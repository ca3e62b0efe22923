"""The CNN, LSTMs and BERT that the Turkish study compares with. None of them can be served."""

from collections import Counter
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from upstander.measuring.figures import ConfusionMatrix
from upstander.text.words import clean
from upstander.trainer.dataset import Dataset
from upstander.trainer.recipe import load_recipe

BERT = "google-bert/bert-base-multilingual-cased"
_WIDTH = 100
_BATCH = 32
_PADDING, _UNKNOWN = 0, 1


class _Cnn(nn.Module):
    def __init__(self, words: int) -> None:
        super().__init__()
        self.embed = nn.Embedding(words, _WIDTH, _PADDING)
        self.filters = nn.ModuleList(nn.Conv1d(_WIDTH, 64, size, padding=2) for size in (1, 2, 3))
        self.decide = nn.Sequential(nn.Dropout(0.5), nn.Linear(3 * 64, 2))

    def forward(self, ids: Tensor) -> Tensor:
        words = self.embed(ids).transpose(1, 2)
        return self.decide(torch.cat([conv(words).relu().amax(2) for conv in self.filters], 1))


class _Lstm(nn.Module):
    def __init__(self, words: int, *, both_ways: bool) -> None:
        super().__init__()
        self.embed = nn.Embedding(words, _WIDTH, _PADDING)
        self.read = nn.LSTM(_WIDTH, 64, batch_first=True, bidirectional=both_ways)
        self.decide = nn.Sequential(nn.Dropout(0.5), nn.Linear(64 * (1 + both_ways), 2))

    def forward(self, ids: Tensor) -> Tensor:
        lengths = (ids != _PADDING).sum(1)
        packed = nn.utils.rnn.pack_padded_sequence(self.embed(ids), lengths, True, False)
        _, (last, _) = self.read(packed)
        return self.decide(torch.cat(list(last), 1))


class _Bert(nn.Module):
    def __init__(self) -> None:
        from transformers import AutoModelForSequenceClassification

        super().__init__()
        self.bert = AutoModelForSequenceClassification.from_pretrained(BERT)
        self.bert.get_input_embeddings().requires_grad_(False)  # half of its weights

    def forward(self, ids: Tensor) -> Tensor:
        with torch.autocast("cpu", torch.bfloat16):
            return self.bert(ids, attention_mask=ids != _PADDING).logits.float()


def trial(
    name: str, fitted: Dataset, validation: Dataset, test: Dataset
) -> dict[str, float | None]:
    """Keeps the epoch that is most accurate on the watched rows."""
    torch.manual_seed(0)
    torch.set_num_threads(1)
    if name == "BERT":
        encode, network, epochs, rate = _word_pieces, _Bert(), 2, 5e-5
    else:
        encode, words = _vocabulary(fitted)
        network = _Cnn(words) if name == "CNN" else _Lstm(words, both_ways=name == "BiLSTM")
        nn.init.normal_(network.embed.weight[1:], std=0.1)
        epochs, rate = 6, 2e-3
    batches = _batches(encode(fitted))
    free = [weights for weights in network.parameters() if weights.requires_grad]
    optimiser = torch.optim.AdamW(free, rate, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, rate, epochs * len(batches), pct_start=0.1, cycle_momentum=False
    )
    labels = torch.tensor(fitted.abusive).long()
    results = []
    for _ in range(epochs):
        network.train()
        for place in torch.randperm(len(batches)):
            rows, ids = batches[place]
            optimiser.zero_grad()
            nn.functional.cross_entropy(network(ids), labels[rows]).backward()
            nn.utils.clip_grad_norm_(free, 1)
            optimiser.step()
            schedule.step()
        results.append([_confusion(network, encode(rows), rows) for rows in (validation, test)])
    _, tested = max(results, key=lambda pair: pair[0].accuracy)
    return {key: getattr(tested, key) for key in ("accuracy", "recall", "false_alarm_rate")}


def _word_pieces(data: Dataset) -> list[list[int]]:
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(BERT)
    return tokenizer(data.texts, truncation=True, max_length=64)["input_ids"]


def _vocabulary(fitted: Dataset) -> tuple[Callable[[Dataset], list[list[int]]], int]:
    cleaning = load_recipe("social-fusion").cleaning
    counts = Counter(word for post in clean(fitted.texts, cleaning).lists() for word in post)
    ids = {word: place for place, word in enumerate((w for w, n in counts.items() if n > 1), 2)}

    def encode(data: Dataset) -> list[list[int]]:
        posts = clean(data.texts, cleaning).lists()
        return [[ids.get(word, _UNKNOWN) for word in post] or [_UNKNOWN] for post in posts]

    return encode, len(ids) + 2


def _batches(posts: list[list[int]]) -> list[tuple[np.ndarray, Tensor]]:
    """Posts of like length go together, since padding costs as much as words do."""
    order = np.lexsort([np.random.default_rng(0).random(len(posts)), list(map(len, posts))])
    return [
        (rows, nn.utils.rnn.pad_sequence([torch.tensor(posts[row]) for row in rows], True))
        for rows in np.array_split(order, len(order) // _BATCH)
    ]


@torch.no_grad()
def _confusion(network: nn.Module, posts: list[list[int]], data: Dataset) -> ConfusionMatrix:
    flagged = np.zeros(len(posts), bool)
    for rows, ids in _batches(posts):
        flagged[rows] = network.eval()(ids).argmax(1).numpy()
    return ConfusionMatrix.of(data.abusive, flagged)
