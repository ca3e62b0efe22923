import pytest
from pydantic import ValidationError

from upstander.schemas.verdict import Verdict


@pytest.mark.parametrize(
    ("message", "classes"),
    [
        ('{"post_id": "7", "classes": []}', []),
        ('{"post_id": "7"}', []),
        ('{"post_id": 7, "classes": [" insult "], "moderator": "m"}', ["insult"]),
    ],
)
def test_minimal_verdicts_are_read(message, classes):
    assert Verdict.model_validate_json(message) == Verdict(post_id="7", classes=classes)


@pytest.mark.parametrize(
    "message",
    [
        '{"classes": []}',
        '{"post_id": "p", "class": "insult"}',
        '{"post_id": "p", "classes": "insult"}',
        '{"post_id": "p", "classes": [""]}',
        '{"post_id": "p", "classes": [], "format": 2}',
    ],
)
def test_a_doubtful_verdict_is_refused_and_never_taken_as_harmless(message):
    with pytest.raises(ValidationError):
        Verdict.model_validate_json(message)
