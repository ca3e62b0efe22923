"""Perspective's two calls: `comments:analyze` and `comments:suggestscore`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from starlette.requests import Request

from upstander.schemas.decision import NO_WORDS, Decision
from upstander.schemas.post import Post
from upstander.scoring.classifier import Classifier
from upstander.web.api.access import bearer_key
from upstander.web.api.operations import Dialect, Operation, Services, validated
from upstander.web.api.perspective.attributes import Attribute, attributes_of, plain_name
from upstander.web.api.perspective.errors import (
    GoogleError,
    TypedRefusal,
    unsupported_language,
    word_error,
)
from upstander.web.api.perspective.messages import (
    COMMENT_BYTES,
    AnalyzeCommentRequest,
    AnalyzeCommentResponse,
    AttributeParameters,
    AttributeScores,
    Score,
    SpanScore,
    SuggestCommentScoreRequest,
    SuggestCommentScoreResponse,
)
from upstander.web.api.perspective.sentences import sentences_of, utf16_spans
from upstander.web.api.refusals import Refusal


async def _analyze(request: AnalyzeCommentRequest, services: Services) -> AnalyzeCommentResponse:
    """Score a comment on Perspective's scale.

    An attribute or a language that the live model can't score is an error, unless
    `dropUnsupportedAttributes` is set. Nothing is stored.
    """
    text, model = _text_of(request), services.scorer.live_model()
    attributes = _attributes_for(request, model)
    pieces = sentences_of(text) if request.span_annotations else [text]
    texts = [text, *pieces] if len(pieces) > 1 else [text]
    posts = [Post(text=one, community=request.community_id) for one in texts]
    whole, *of_pieces = await services.scorer.judge(model, posts)

    languages = request.languages or [whole.language]
    is_read = not request.languages and _was_read(whole)
    if attributes and not (is_read or _reads_any(model, languages)):
        if not request.drop_unsupported_attributes:
            raise unsupported_language(next(iter(attributes)), languages)
        attributes = {}

    spans = list(zip(utf16_spans(pieces), of_pieces or [whole], strict=True))
    parameters = request.requested_attributes or {}
    response: AnalyzeCommentResponse = {
        "attributeScores": {
            name: scores
            for name, attribute in attributes.items()
            if (scores := _scores(attribute, parameters[name], whole, spans))
        },
        "languages": languages,
        "detectedLanguages": [whole.language],
    }
    if request.client_token:
        response["clientToken"] = request.client_token
    return response


async def _suggest(request: SuggestCommentScoreRequest, _: Services) -> SuggestCommentScoreResponse:
    """Accept a suggested score, and discard it.

    It names no post, so it can't be a verdict. Send moderators' decisions to /v1/verdicts.
    """
    return {"clientToken": request.client_token} if request.client_token else {}


def _text_of(request: AnalyzeCommentRequest) -> str:
    if not request.comment or not (text := request.comment.text):
        raise TypedRefusal("COMMENT_EMPTY", "Comment must be non-empty.")
    if (size := len(text.encode())) > COMMENT_BYTES:
        raise TypedRefusal(
            "COMMENT_TOO_LONG",
            f"Comment text too long: it has {size} bytes, and the limit is {COMMENT_BYTES}.",
        )
    return text


def _attributes_for(request: AnalyzeCommentRequest, model: Classifier) -> dict[str, Attribute]:
    """By the names that the caller used."""
    if not request.requested_attributes:
        raise TypedRefusal("NO_REQUESTED_ATTRIBUTES", "Missing requested_attributes.")
    known, attributes = attributes_of(model.classes) if model.info.reads_text else {}, {}
    for name in request.requested_attributes:
        if attribute := known.get(plain_name(name)):
            attributes[name] = attribute
        elif not request.drop_unsupported_attributes:
            scored = ", ".join(known) or "none, as it reads no text"
            raise Refusal(f"Unknown requested attribute: {name}. The live model scores {scored}.")
    return attributes


def _was_read(decision: Decision) -> bool:
    """A flag stands in any language, and a post with no words has none to be refused for."""
    return not decision.unreadable or decision.flagged or decision.language == NO_WORDS


def _reads_any(model: Classifier, languages: Sequence[str]) -> bool:
    """A model that does not list its languages is taken to read all that it is sent."""
    cascade = model.bundle.card.cascade
    codes = (tag.replace("_", "-").partition("-")[0].lower() for tag in languages)
    return cascade is None or any(code in cascade.languages for code in codes)


def _scores(
    attribute: Attribute,
    parameters: AttributeParameters | None,
    whole: Decision,
    spans: Sequence[tuple[tuple[int, int], Decision]],
) -> AttributeScores:
    """Those that reach the caller's `scoreThreshold`."""
    lowest = (parameters and parameters.score_threshold) or 0
    scores: AttributeScores = {}
    if (value := attribute(whole)) >= lowest:
        scores["summaryScore"] = Score(value=value, type="PROBABILITY")
    if span_scores := [
        SpanScore(begin=begin, end=end, score=Score(value=value, type="PROBABILITY"))
        for (begin, end), decision in spans
        if (value := attribute(decision)) >= lowest
    ]:
        scores["spanScores"] = span_scores
    return scores


def _find_key(request: Request) -> str | None:
    in_url = request.query_params.get("key")
    return in_url or request.headers.get("x-goog-api-key") or bearer_key(request)


_DIALECT = Dialect("Perspective", _find_key, word_error, GoogleError, security="key")
_COMMENT = {"text": "You are a worthless idiot."}
OPERATIONS: tuple[Operation[Any], ...] = (
    Operation(
        "analyze",
        "/v1alpha1/comments:analyze",
        _DIALECT,
        partial(validated, AnalyzeCommentRequest),
        _analyze,
        request_type=AnalyzeCommentRequest,
        response_type=AnalyzeCommentResponse,
        example={"comment": _COMMENT, "requestedAttributes": {"TOXICITY": {}}},
    ),
    Operation(
        "suggestscore",
        "/v1alpha1/comments:suggestscore",
        _DIALECT,
        partial(validated, SuggestCommentScoreRequest),
        _suggest,
        request_type=SuggestCommentScoreRequest,
        response_type=SuggestCommentScoreResponse,
        example={
            "comment": _COMMENT,
            "attributeScores": {"TOXICITY": {"summaryScore": {"value": 1}}},
        },
    ),
)
