"""`score --policy` and `evaluate --policy`."""

import json

import pytest

from tests.trainer.samples import write_csv
from upstander.schemas.post import Post
from upstander.scoring.bundles.bundle import load_starter
from upstander.scoring.classifier import Classifier
from upstander.scoring.policy.parser import parse_policy
from upstander.scoring.policy_changes import PolicyChanges

POLICY = """
allow = ["stupid moron"]

[communities.games.thresholds]
insult = 0.2

[communities.kids]
block = ["zorblax"]

[communities.roast.thresholds]
insult = "off"
profanity = "off"
"""
HISTORY = [
    ("pick the stupid moron", "games", "none"),
    ("have some zorblax", "Kids", "spam"),
    ("have some zorblax", "games", "none"),
    ("you are an idiot", "roast", "insult"),
    ("you are an idiot", "games", "insult"),
    ("zorblax for you", "kids", ""),
]


@pytest.fixture
def under_policy(run, tmp_path):
    (policy := tmp_path / "policy.toml").write_text(POLICY)
    return lambda *arguments: run(*arguments, "--model", "starter-fast", "--policy", policy)


def history(tmp_path, width=3):
    rows = [("text", "community", "label"), *HISTORY]
    header, *cut = (row[:width] for row in rows)
    return write_csv(tmp_path / "history.csv", header, cut)


def flags(result):
    return [json.loads(line)["flagged"] for line in result.stdout.splitlines()]


def test_score_applies_the_rules_of_each_post_s_community(under_policy, tmp_path):
    read = under_policy("score", "--json", "--input", history(tmp_path))
    assert flags(read) == [False, True, False, False, True, True]
    assert flags(under_policy("score", "--json", "zorblax", "--community", "kids")) == [True]


@pytest.mark.parametrize("width", [2, 3], ids=["no labels", "some labels"])
def test_changes_are_counted_in_every_row(under_policy, tmp_path, width):
    shown = json.loads(under_policy("evaluate", history(tmp_path, width), "--json").stdout)
    changes = shown["changes"]
    totals = [changes[key] for key in ("posts", "flags_before", "gained", "lost", "flags_after")]
    assert totals == [6, 3, 2, 2, 3]
    assert changes["by_rule"] == {
        'block "zorblax" in kids': {"gained": 2, "lost": 0},
        'allow "stupid moron"': {"gained": 0, "lost": 1},
        "insult off in roast": {"gained": 0, "lost": 1},
    }
    assert changes["by_class"]["blocked_term"] == changes["by_community"]["kids"]
    assert {(post["id"], post["change"]) for post in changes["examples"]} == {
        *(("2", "gained"), ("6", "gained"), ("1", "lost"), ("4", "lost"))
    }
    assert ("overall" in shown) == (width == 3)


def test_figures_before_and_after_count_a_blocked_term_as_a_flag(under_policy, tmp_path):
    shown = json.loads(under_policy("evaluate", history(tmp_path), "--json").stdout)
    before, after = (side["overall"]["confusion"] for side in (shown["before"], shown))
    assert before == {"caught": 2, "false_alarms": 1, "missed": 1, "passed": 1}
    assert after == {"caught": 2, "false_alarms": 0, "missed": 1, "passed": 2}
    assert shown["recall_of_other_labels"] == {"spam": 1}
    assert "0.667 → 1.000" in under_policy("evaluate", history(tmp_path)).stdout


def test_a_history_with_no_labels_gets_a_report(under_policy, tmp_path):
    under_policy("evaluate", history(tmp_path, 2), "--report", tmp_path / "page.html")
    assert "zorblax for you" in (tmp_path / "page.html").read_text("utf-8")


def test_a_rule_that_is_dropped_is_named_as_the_cause():
    model = Classifier(load_starter("starter-fast"))
    posts = [Post(text=text, community=community) for text, community, _ in HISTORY]
    old, new = (
        model.with_policy(parse_policy(toml, model.classes, "policy")) for toml in (POLICY, "")
    )
    changes = PolicyChanges()
    changes.add(posts, *(classifier.judge(posts, evidence=False) for classifier in (old, new)))
    assert dict(changes.by_rule) == {
        'no longer block "zorblax" in kids': {"lost": 2},
        'no longer allow "stupid moron"': {"gained": 1},
        f"insult from {model.thresholds['insult']:.3g}, as in the model": {"gained": 1},
    }
