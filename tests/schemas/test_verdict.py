import pytest
from pydantic import ValidationError

from upstander.schemas.messages import Verdict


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


@pytest.mark.parametrize(
    ("written", "classes"),
    [
        (["none"], []),
        (["Not abusive."], []),
        (["non-toxic", "OK"], []),
        (["false_positive"], []),
        (["none", "insult"], ["insult"]),
        (["Insult.", "\uff49\uff4e\uff53\uff55\uff4c\uff54", "insult\u200b"], ["insult"]),
        (["agresio\u0301n", "¡AGRESIÓN!"], ["agresión"]),
        (["गाली।"], ["गाली"]),
        (["nonsense", "0"], ["nonsense", "0"]),
    ],
)
def test_classes_are_read_as_a_files_labels_are(written, classes):
    assert Verdict(id="a", classes=written).classes == classes
