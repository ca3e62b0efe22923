"""What format 2 stored must open in every later release, and give the same results.

Commit 6738a08 wrote everything in the folder of that name, and the results that lie beside it.
Never regenerate or edit those files.
"""

import json
from pathlib import Path

import pytest

from upstander import Moderator
from upstander.scoring.bundles.bundle import Bundle

RELEASE = Path(__file__).with_name("6738a08")
BUNDLES = RELEASE / "bundles"
# Another processor may round one of the encoder's 8-bit levels the other way.
ENCODER_TOLERANCE = 1e-3


def read_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


TEXTS = [post["text"] for post in read_lines(RELEASE / "posts.jsonl")]


def assert_same_decisions(decisions, path, tolerance=1e-6):
    for line, (decision, expected) in enumerate(zip(decisions, read_lines(path), strict=True), 1):
        close = {key: pytest.approx(expected[key], abs=tolerance) for key in ("score", "scores")}
        assert decision.model_dump(mode="json", include=set(expected)) == expected | close, line


@pytest.mark.parametrize(
    ("name", "tolerance"),
    [("cascade", ENCODER_TOLERANCE), ("adapted", ENCODER_TOLERANCE), ("suicide", 1e-6)],
)
def test_a_bundle_keeps_its_version_scores_languages_flags_and_evidence(name, tolerance):
    decisions = Moderator.load(BUNDLES / name).judge(TEXTS)
    assert_same_decisions(decisions, BUNDLES / name / "decisions.jsonl", tolerance)

    saved_again = Bundle.from_files(Bundle.load(BUNDLES / name).to_files())
    assert saved_again.version == decisions[0].model


def test_an_adapted_bundle_keeps_its_base():
    assert Bundle.load(BUNDLES / "adapted").base.version == Bundle.load(BUNDLES / "cascade").version


@pytest.mark.parametrize(("name", "tolerance"), [("starter", 0.02), ("starter-fast", 1e-6)])
def test_a_starter_keeps_its_version_scores_languages_flags_and_evidence(name, tolerance):
    decisions = Moderator.load(name).judge(TEXTS)
    assert_same_decisions(decisions, RELEASE / "starters" / f"{name}.jsonl", tolerance)
