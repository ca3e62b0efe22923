import pytest

from upstander.measuring.verdicts import Refusal, VerdictRecord, Version, match_verdict

MINUTE = 60_000
AMBIGUOUS, NO_DECISION = Refusal.AMBIGUOUS, Refusal.NO_DECISION


@pytest.mark.parametrize(
    ("source", "versions", "meant"),
    [  # the verdict is given at minute 0; a version is its minute, its id and its topic
        ("", [], NO_DECISION),
        ("", [(-5, "a", "chat")], "a"),
        ("", [(-5, "a", "chat"), (-3, "edit", "chat"), (1, "later", "chat")], "edit"),
        ("", [(-5, "a", "chat"), (-5, "edit", "chat")], AMBIGUOUS),
        ("", [(5, "a", "chat"), (9, "edit", "chat")], "a"),
        ("", [(61, "edit", "chat")], NO_DECISION),
        ("", [(-5, "a", "chat"), (-3, "b", "forum")], AMBIGUOUS),
        ("", [(5, "a", "chat"), (9, "b", "forum")], AMBIGUOUS),
        ("", [(-5, "a", "chat"), (9, "b", "forum")], "a"),
        ("chat", [(-5, "a", "chat"), (-3, "b", "forum")], "a"),
        ("forum", [(-5, "a", "chat"), (9, "b", "forum")], "b"),
        ("game", [(-5, "a", "chat")], NO_DECISION),
        ("chat", [(-5, "released", "")], "released"),
        ("", [(-5, "released", ""), (-3, "edit", "chat")], "edit"),
    ],
)
def test_what_a_verdict_by_post_id_means(source, versions, meant):
    versions = [Version(minute * MINUTE, *rest) for minute, *rest in versions]
    for order in (versions, versions[::-1]):
        outcome = match_verdict(VerdictRecord(0, 0, 0, (), source), order)
        assert getattr(outcome, "id", outcome) == meant
