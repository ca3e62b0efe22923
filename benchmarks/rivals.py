"""The consumers that the worker is measured against. They read the worker's own variables."""

import json
import os
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any

from upstander.schemas.settings import Settings, load_settings


def bare_loop(
    settings: Settings, judge: Callable[[Sequence[str]], Any] | None, cut: float = 1
) -> None:
    """confluent-kafka in batches. With no judge it decodes and produces nothing: the limit."""
    from confluent_kafka import Consumer, Producer

    broker = {"bootstrap.servers": ",".join(settings.broker)}
    group = {"group.id": f"{settings.prefix}.worker", "auto.offset.reset": "earliest"}
    consumer = Consumer(broker | group | {"enable.auto.commit": False})
    producer, flags = Producer(broker), settings.topic("flags")
    consumer.subscribe(list(settings.post_topics))
    while True:
        messages = consumer.consume(settings.batch_size, timeout=0.5)
        if judge and messages:
            posts = [json.loads(message.value()) for message in messages]
            for post, score in zip(posts, judge([post["text"] for post in posts]), strict=True):
                if score >= cut:
                    flag = {"post_id": post["id"], "score": score, "text": post["text"]}
                    producer.produce(flags, json.dumps(flag), post["id"])
            producer.flush()
        if messages:
            consumer.commit()


def textbook_worker(settings: Settings, folder: str) -> None:
    """Stock Faust (`take`, `topic.send`) round scikit-learn, on the features of a model of ours."""
    import faust

    pipeline = _pipeline_like(folder)
    app = faust.App(
        f"{settings.prefix}.worker",
        broker=f"kafka://{settings.broker[0]}",
        web_enabled=False,
        topic_disable_leader=True,
        broker_commit_interval=1,
        stream_buffer_maxsize=100_000,  # or it sleeps a second whenever the buffer fills
        datadir=os.environ["RIVAL_FOLDER"],
    )
    flags = app.topic(settings.topic("flags"))

    @app.agent(app.topic(*settings.post_topics), name="moderate")
    async def moderate(stream: Any) -> None:
        async for posts in stream.take(settings.batch_size, within=0.1):
            scores = pipeline.predict_proba([post["text"] for post in posts])[:, 1].tolist()
            for post, score in zip(posts, scores, strict=True):
                if score >= 0.5:
                    flag = {"post_id": post["id"], "score": score, "text": post["text"]}
                    await flags.send(key=post["id"], value=flag)

    faust.Worker(app, loglevel="info", loop=app.loop).execute_from_commandline()


def _pipeline_like(folder: str) -> Any:
    """The card's cleaning and n-grams, as scikit-learn and nltk give them, into a linear model."""
    from nltk.stem import PorterStemmer
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer, TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline, make_union

    from benchmarks.services import SOSNET
    from upstander.scoring.bundles.bundle import Bundle
    from upstander.trainer.reader import PostFile

    card = Bundle.load(folder).card
    stem = PorterStemmer().stem if card.cleaning.stemmer else str
    unwanted = ENGLISH_STOP_WORDS if card.cleaning.stop_words else ()

    def words(text: str) -> list[str]:
        return [stem(word) for word in re.findall(r"\w+", text) if word not in unwanted]

    units = {"word": {"tokenizer": words, "token_pattern": None}, "char": {"analyzer": "char_wb"}}
    blocks = [
        (TfidfVectorizer if block.weighting.idf else CountVectorizer)(
            ngram_range=block.terms.ngrams,
            max_features=block.size,
            min_df=2,
            **units[block.terms.unit],
        )
        for block in card.blocks
    ]
    batches = list(PostFile(SOSNET, labelled=True).batches())
    texts = [post.text for batch in batches for post in batch.posts]
    abusive = [bool(classes) for batch in batches for classes in batch.labels]
    pipeline = make_pipeline(make_union(*blocks), LogisticRegression(solver="liblinear"))
    return pipeline.fit(texts[::4], abusive[::4])  # its accuracy is not what is measured


def main() -> None:
    settings = load_settings()
    match sys.argv[1:]:
        case ["raw"]:
            bare_loop(settings, None)
        case ["profanity-check", cut]:
            from profanity_check import predict_prob

            bare_loop(settings, lambda texts: predict_prob(texts).tolist(), float(cut))
        case ["toxic-bert"]:
            import torch

            from starter.data.toxic_bert import predict_by_length

            torch.set_num_threads(1)  # more would only lower its posts for each CPU-second
            bare_loop(settings, lambda texts: predict_by_length(texts)[:, 0].tolist(), 0.5)
        case ["textbook", folder]:
            textbook_worker(settings, folder)


if __name__ == "__main__":
    main()
