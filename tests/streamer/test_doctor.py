"""Its checks of lag and permissions are tested beside the faults that they find."""

from upstander.streamer import checks
from upstander.streamer.checks import run_checks


def statuses(settings):
    return {result.subject: result.status for result in run_checks(settings, "starter-fast")}


def test_what_would_lose_state_fails(platform):
    assert "fail" not in statuses(platform.settings).values()
    platform.configure(platform.settings.topic("registry"), cleanup_policy="delete")
    found = statuses(platform.settings)
    assert {subject for subject in found if found[subject] == "fail"} == {"copies"}


def test_a_check_that_raises_fails_without_its_message_and_the_others_run(platform, monkeypatch):
    def raising(*_):
        raise ValueError("secret")

    monkeypatch.setattr(checks, "check_feed", raising)
    results = platform.doctor()
    assert (results["feed"].status, results["lag"].status) == ("fail", "ok")
    assert "ValueError" in results["feed"].detail
    assert "secret" not in results["feed"].detail
