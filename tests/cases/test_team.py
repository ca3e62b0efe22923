"""`python -m benchmarks.reviewing` does the same with 1,000 cases."""

from harness.platform import Platform, fresh_settings
from harness.reviewing import review_as_a_team


def test_five_reviewers_lose_and_repeat_nothing_when_the_console_is_killed(
    platform, addresses, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    with Platform(fresh_settings(addresses), tmp_path) as straight:
        straight.create_topics()
        done = review_as_a_team(platform, straight, 150, kills=1)
    assert (done.cases, done.interrupted > 0) == (150, True)
    assert (done.shown_to_several, done.not_reviewed_once, done.not_as_confirmed) == (0, 0, 0)
    assert done.estimates == done.expected
    assert "recall" in done.estimates["all"].estimates["all"]
