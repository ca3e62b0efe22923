"""The message that forgets a person. Kafka keeps it for good, so that every database follows."""

from collections.abc import Iterable, Mapping
from typing import Literal

from pydantic import BaseModel, ValidationError

from upstander.schemas.decision import StreamDecision
from upstander.schemas.digests import digest
from upstander.schemas.errors import UpstanderError
from upstander.schemas.post import Post
from upstander.schemas.records import Record


class Erasure(BaseModel):
    format: Literal[1] = 1
    digest: str
    at: float
    # The ids of their audits from release 0.1.0, which name nobody. That release looked for none.
    audits: list[str] | None = None


def erasures_in(records: Iterable[Record]) -> dict[str, Erasure]:
    """Each person's latest erasure, by the digest of their name."""
    erasures = []
    for record in records:
        try:
            erasures += [Erasure.model_validate_json(record.value)] if record.value else []
        except ValidationError:
            raise UpstanderError(
                f"{record.topic} holds a message that this release can't read; upgrade."
            ) from None
    return {erasure.digest: erasure for erasure in sorted(erasures, key=lambda e: e.at)}


def people_in(post: Post | StreamDecision) -> list[str]:
    return [name for name in (post.author, post.target, *post.other_targets) if name]


def names_any(people: Iterable[str | None], when: float, times: Mapping[str, float]) -> bool:
    """Whether one of these people was forgotten at or after `when`. `times` is by digest."""
    return any(when <= times[key] for name in people if name and (key := digest(name)) in times)
