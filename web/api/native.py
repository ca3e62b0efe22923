"""Our own API. Each call takes one item or a list of them, and answers in the same form."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, TypeAlias, TypeVar

from msgspec import Meta
from msgspec.structs import asdict
from pydantic import BaseModel, Field

from upstander.schemas.decision import Decision
from upstander.schemas.feed import Feed
from upstander.schemas.messages import Verdict
from upstander.schemas.post import Name, Post
from upstander.scoring.feeds.mapping import NotAPost, document_reader
from upstander.scoring.feeds.parts import dropped_parts
from upstander.streamer.worker.messages import decision_id
from upstander.web.api import calls
from upstander.web.api.calls import BATCH_ITEMS, Dialect, Operation, Services
from upstander.web.errors import ApiError, Cause

_Item = TypeVar("_Item")
_OneOrList: TypeAlias = (
    _Item | Annotated[list[_Item], Field(max_length=BATCH_ITEMS), Meta(max_length=BATCH_ITEMS)]
)
_read_document = document_reader(Feed())
_read_verdict = partial(calls.validated, Verdict)


class SubmittedPost(Post, kw_only=True):  # only a description: any `Post` with an id is one
    """A post for the stream."""

    id: Annotated[
        Name, Meta(min_length=1, description="With the same id and text, a retry is no new post.")
    ]


class SubmittedDecision(Decision, kw_only=True):
    """A decision, with the names under which the stream knows its post."""

    id: Annotated[
        str, Meta(description="The id of the post's flag or audit. A verdict can name it.")
    ]
    post_id: str
    source: Annotated[str, Meta(description="The topic that holds the post.")]
    dropped: Annotated[
        list[str], Meta(description="The parts of the post that could not be read whole.")
    ]


class Receipt(BaseModel):
    accepted: int = Field(description="How many verdicts Kafka has taken.")


class Problem(BaseModel):
    code: Cause
    message: str


class Error(BaseModel):
    error: Problem


async def _score(posts: _OneOrList[Post], services: Services) -> _OneOrList[Decision]:
    """Judge a post, or a list of them.

    Nothing is stored, so this suits a draft that may never be published.
    """
    scorer = services.scorer
    decisions = await scorer.judge(scorer.live_model(), _as_list(posts))
    return decisions if isinstance(posts, list) else decisions[0]


async def _submit(
    posts: _OneOrList[SubmittedPost], services: Services
) -> _OneOrList[SubmittedDecision]:
    """Judge a published post, or a list of them, and put it into the stream.

    Workers then read it like any other post, for review, incidents and error rates. The answer
    comes once Kafka has it. After any failure it is safe to send it again.
    """
    scorer, intake, batch = services.scorer, services.intake, _as_list(posts)
    decisions = await scorer.judge(scorer.live_model(), batch)
    await intake.send_posts(batch)
    answers = list(map(partial(_submitted, intake.posts_topic), batch, decisions))
    return answers if isinstance(posts, list) else answers[0]


async def _record(verdicts: _OneOrList[Verdict], services: Services) -> Receipt:
    """Put a moderator's verdict, or a list of them, into the stream.

    The answer comes once Kafka has it. After any failure it is safe to send it again.
    """
    await services.intake.send_verdicts(batch := _as_list(verdicts))
    return Receipt(accepted=len(batch))


def _submitted(topic: str, post: Post, decision: Decision) -> SubmittedDecision:
    post_id = str(post.id)
    return SubmittedDecision(
        **asdict(decision),
        id=decision_id(topic, post_id, post.text).hex(),
        post_id=post_id,
        source=topic,
        dropped=sorted(dropped_parts([post])),
    )


def _read_each(read: Callable[[Any], _Item], document: Any) -> _OneOrList[_Item]:
    if not isinstance(document, list):
        return read(document)
    calls.check_batch(document)
    items: list[_Item] = []
    try:
        for item in document:
            items.append(read(item))
    except ApiError as error:
        raise ApiError(f"At index {len(items)}: {error.message}") from None
    return items


def _as_list(items: _OneOrList[_Item]) -> list[_Item]:
    return items if isinstance(items, list) else [items]


def _read_post(document: Any) -> Post:
    with suppress(NotAPost):
        if post := _read_document(document):
            return post
    raise ApiError('A post is an object with a text, such as {"text": "Hello"}.')


def _read_post_with_id(document: Any) -> Post:
    if not (post := _read_post(document)).id:
        raise ApiError("A post needs an `id` to enter the stream, so that a retry is no new post.")
    return post


def _error_body(error: ApiError) -> tuple[int, Error]:
    return error.status, Error(error=Problem(code=error.cause, message=error.message))


DIALECT = Dialect("Upstander", calls.bearer_key, _error_body, Error)
_DRAFT = {"text": "You are a worthless idiot."}
_POST = {"id": "41", "text": "Nobody likes you.", "author": "ann", "target": "bo"}
_VERDICT = {"post_id": "41", "classes": ["insult"]}
OPERATIONS: tuple[Operation[Any], ...] = (
    Operation("/v1/score", DIALECT, _score, _DRAFT, partial(_read_each, _read_post)),
    Operation("/v1/posts", DIALECT, _submit, _POST, partial(_read_each, _read_post_with_id)),
    Operation("/v1/verdicts", DIALECT, _record, _VERDICT, partial(_read_each, _read_verdict)),
)
