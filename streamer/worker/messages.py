"""Flags and audits, as bytes.

They are built as dicts, which is several times as fast as building `Flag` and `Audit`. The tests
hold them to those contracts.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np
from pydantic_core import to_json
from xxhash import xxh3_128_digest

from upstander.measuring.audits import audit_chances, draw_audits
from upstander.schemas.post import Post
from upstander.schemas.settings import Settings
from upstander.scoring.judgement import Judgement
from upstander.streamer.batches import OutgoingMessage, Record
from upstander.streamer.decoding import post_id, posted_at


@dataclass(frozen=True)
class JudgedBatch:
    """Parallel rows: the messages, their posts, and each model's decisions."""

    records: Sequence[Record]
    posts: Sequence[Post]
    live: Judgement
    shadow: Judgement | None


def decision_id(topic: str, post_id: str, text: str) -> bytes:
    """The same for a redelivery, and new for an edit. Every post needs one, so it is fast."""
    return xxh3_128_digest(f"{topic} {len(post_id)} {post_id}{text}".encode())


def flags_and_audits(judged: JudgedBatch, settings: Settings) -> list[OutgoingMessage]:
    live = judged.live
    chance, audited = np.zeros(len(judged.posts)), np.zeros(len(judged.posts), dtype=bool)
    ids: list[bytes] = []
    if settings.audit_rate:
        ids = [
            decision_id(record.topic, post.id or post_id(post, record), post.text)
            for post, record in zip(judged.posts, judged.records, strict=True)
        ]
        chance = audit_chances(settings.audit_rate, live, judged.shadow)
        audited = draw_audits(ids, chance)

    rows = np.flatnonzero(live.flagged | audited).tolist()
    shadows = _predictions(judged.shadow, rows) if judged.shadow else None
    flags_topic, audits_topic = settings.topic("flags"), settings.topic("audits")
    now = datetime.now(UTC).isoformat()
    outputs = []
    for row, prediction in zip(rows, _predictions(live, rows), strict=True):
        post, record = judged.posts[row], judged.records[row]
        name = post_id(post, record)
        decision = {
            "format": 1,
            "id": (ids[row] if ids else decision_id(record.topic, name, post.text)).hex(),
            "post_id": name,
            **prediction,
            "decided_at": now,
            "chance": chance.item(row),
        }
        if shadows:
            decision["shadow"] = next(shadows)
        if settings.include_text:
            decision["text"] = post.text
        flagged = bool(prediction["classes"])
        if audited.item(row):
            audit = to_json(decision | {"flagged": flagged})
            outputs.append(OutgoingMessage(audits_topic, name.encode(), audit, record))
        if flagged:
            decision["audited"] = audited.item(row)
            decision["evidence"] = [
                {"start": start, "end": end, "class": kind} for start, end, kind in live.spans(row)
            ]
            decision["author"], decision["target"] = post.author, post.target
            decision["thread"], decision["created_at"] = post.thread, posted_at(post, record)
            outputs.append(OutgoingMessage(flags_topic, name.encode(), to_json(decision), record))
    return outputs


def _predictions(judgement: Judgement, rows: list[int]) -> Iterator[dict[str, Any]]:
    names, thresholds = judgement.classes, dict(judgement.thresholds)
    columns = (judgement.score, judgement.scores, judgement.over)
    for score, scores, over in zip(*(column[rows].tolist() for column in columns), strict=True):
        yield {
            "model": judgement.model,
            "classes": [name for name, flags in zip(names, over, strict=True) if flags],
            "score": score,
            "scores": dict(zip(names, scores, strict=True)),
            "thresholds": thresholds,
        }
