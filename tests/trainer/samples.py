"""Small generated tables, whose right answers are known."""

import csv

import numpy as np

from upstander.schemas.post import Post
from upstander.trainer.dataset import Dataset
from upstander.trainer.reader import PostBatch

FILLER = [
    "the",
    "a",
    "we",
    "today",
    "match",
    "class",
    "after",
    "lunch",
    "bus",
    "phone",
    "song",
    "game",
    "team",
    "photo",
    "week",
    "rain",
]
CLASS_WORDS = {
    "insult": ["idiot", "loser", "moron", "pathetic"],
    "threat": ["hurt", "punch", "regret", "beware"],
    None: ["thanks", "lovely", "welcome", "friend"],
}


def labelled_posts(count=240, shape="exclusive", seed=0, noise=0.0):
    """Texts with their classes. `noise` is the share whose words say nothing of them."""
    random = np.random.default_rng(seed)
    labels = {
        "binary": [("insult",), (), ()],
        "exclusive": [("insult",), ("threat",), (), ()],
        "several": [("insult",), ("threat",), ("insult", "threat"), (), ()],
    }[shape]
    rows = []
    for row in range(count):
        label = labels[row % len(labels)]
        said = labels[random.integers(len(labels))] if random.random() < noise else label
        words = [
            *random.choice(FILLER, 6),
            *(random.choice(CLASS_WORDS[n]) for n in said or [None]),
        ]
        rows.append((" ".join(random.permutation(words)), label))
    return rows


GAME_CHAT = [
    f"{start} {end}"
    for start in ("in this round", "on the left lane", "at the start", "near the tower", "as usual")
    for end in ("today", "again", "I think", "right now", "my friend", "for once", "you know")
]
_SAID = {
    True: ["what a zorblax you are", "you zorblax", "such a zorblax", "you are a stupid idiot"],
    False: [
        "we need a healer",
        "good game everyone",
        "what a player you are",
        "who has the key",
        "pick trash goblin",
        "you play trash goblin",
        "such a close fight",
        "thanks for the help",
    ],
}


def game_chat(count, label, seed=0, noise=0.0):
    """Where "zorblax" is an insult, and Trash Goblin a character. `noise` is as above."""
    random = np.random.default_rng(seed)
    rows = []
    for row in range(count):
        abusive = row % 3 == 0
        said = random.choice(_SAID[random.random() < 1 / 3 if random.random() < noise else abusive])
        text = f"{said} {random.choice(GAME_CHAT)} {random.choice(FILLER)}"
        rows.append((text, (label,) * abusive))
    return rows


def dataset(rows, features=None, groups=None, times=None):
    nothing = [None] * len(rows)
    posts = [
        Post(text=text, id=str(place), features=of_post, created_at=time)
        for place, ((text, _), of_post, time) in enumerate(
            zip(rows, features or nothing, times or nothing, strict=True)
        )
    ]
    labels = [label for _, label in rows]
    batch = PostBatch(posts, labels, [1.0] * len(rows), groups or [""] * len(rows))
    return Dataset.of(batch, sorted({name for label in labels for name in label}))


def write_csv(path, header, rows, encoding="utf-8", **dialect):
    with path.open("w", newline="", encoding=encoding) as file:
        csv.writer(file, **dialect).writerows([header, *rows])
    return path


def posts_file(path, count=240, shape="exclusive", **options):
    posts = labelled_posts(count, shape, **options)
    return write_csv(path, ["text", "label"], [(t, c[0] if c else "harmless") for t, c in posts])


def survey_file(path, rows=660, chance=0.03, seed=0):
    """Its label is "any of q1 to q22 is above 1". Only `lonely` is an honest sign of it."""
    random = np.random.default_rng(seed)
    items = np.where(random.random((rows, 22)) < chance, random.integers(2, 6, (rows, 22)), 1)
    bullied = (items > 1).any(axis=1)
    honest = {
        "age": random.integers(12, 19, rows),
        "height": random.normal(165, 9, rows).round(1),
        "sex": random.choice(["female", "male"], rows),
        "lonely": random.binomial(4, np.where(bullied, 0.6, 0.3)),
    }
    header = [*honest, *(f"q{n}" for n in range(1, 23)), "bullied"]
    return write_csv(path, header, zip(*honest.values(), *items.T, bullied * 1, strict=True))
