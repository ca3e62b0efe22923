import json
import re

import numpy as np
import pytest
from sklearn import metrics

from harness.delivery import KIND, SWEDISH
from tests.trainer.samples import dataset, labelled_posts, posts_file, write_csv
from upstander.schemas.post import Post
from upstander.scoring.classifier import Classifier
from upstander.trainer.evaluation.evaluator import find_label_errors
from upstander.trainer.recipe import load_recipe
from upstander.trainer.training import train


@pytest.fixture(scope="module")
def bundle():
    return train(load_recipe("default"), dataset(labelled_posts(400))).bundle


@pytest.fixture
def evaluate(run, bundle, tmp_path):
    bundle.save(tmp_path / "model")

    def evaluate(path, *options):
        return json.loads(
            run("evaluate", path, "--model", tmp_path / "model", "--json", *options).stdout
        )

    return evaluate


def test_figures_over_several_batches_equal_scikit_learn_s(evaluate, bundle, tmp_path):
    figures = evaluate(posts_file(tmp_path / "history.csv", 3000, seed=1, noise=0.3))
    data = dataset(labelled_posts(3000, seed=1, noise=0.3))
    judged = Classifier(bundle).judge(data.posts)
    for ours, truth, scores, flagged in [
        (figures["overall"], data.abusive, judged.score, judged.flagged),
        (figures["classes"]["threat"], data.truth[:, 1], judged.scores[:, 1], judged.over[:, 1]),
    ]:
        (tn, fp), (fn, tp) = metrics.confusion_matrix(truth, flagged)
        assert ours["confusion"] == {"caught": tp, "false_alarms": fp, "missed": fn, "passed": tn}
        expected = {
            "precision": metrics.precision_score(truth, flagged),
            "recall": metrics.recall_score(truth, flagged),
            "false_alarm_rate": fp / (fp + tn),
            "f1": metrics.f1_score(truth, flagged),
            "roc_auc": metrics.roc_auc_score(truth, scores),
            "average_precision": metrics.average_precision_score(truth, scores),
            "brier": metrics.brier_score_loss(truth, scores),
        }
        assert {name: ours[name] for name in expected} == pytest.approx(expected)
    likeliest = np.c_[judged.scores, 1 - judged.score].argmax(axis=1)
    assert figures["likeliest_class_accuracy"] == pytest.approx((likeliest == data.strata).mean())


def test_a_weight_counts_as_that_many_rows(evaluate, tmp_path):
    posts = labelled_posts(60, seed=1, noise=0.5)
    rows = [(text, bool(label), 1 + n % 3) for n, (text, label) in enumerate(posts)]
    weighted = write_csv(tmp_path / "a.csv", ["text", "label", "sample_weight"], rows)
    repeated = write_csv(
        tmp_path / "b.csv", ["text", "label"], [r[:2] for r in rows for _ in range(r[2])]
    )
    ours, theirs = evaluate(weighted)["overall"], evaluate(repeated)["overall"]
    assert ours.pop("confusion") == theirs.pop("confusion")
    assert ours == pytest.approx(theirs)


def test_false_alarms_are_counted_by_identity_term_and_by_group(evaluate, tmp_path):
    rows = [
        ("Muslim women are no idiot", "ok", "North"),
        ("thanks to my muslim friend", "ok", "north"),
        ("lovely, welcome, thanks", "ok", "South"),
        ("gay loser", "slur", "South"),
        ("thanks, friend", "sarcasm", "South"),
    ]
    path = write_csv(tmp_path / "history.csv", ["text", "label", "region"], rows)
    figures = evaluate(path, "--group-column", "Region")
    rates = {
        kind: {name: group["false_alarm_rate"] for name, group in figures[kind].items()}
        for kind in ("identity_terms", "groups")
    }
    assert rates == {
        "identity_terms": {"woman": 1, "muslim": 0.5, "gay": None},
        "groups": {"north": 0.5, "south": 0},
    }
    assert (figures["classes"], figures["recall_of_other_labels"]) == (
        {},
        {"slur": 1, "sarcasm": 0},
    )


def test_a_group_with_no_harmless_rows_has_a_recall(evaluate, run, tmp_path):
    rows = [("idiot loser", 1, "east"), ("thanks, friend", 1, "east"), ("lovely", 0, "west")]
    path = write_csv(tmp_path / "history.csv", ["text", "label", "region"], rows)
    east = evaluate(path, "--group-column", "region")["groups"]["east"]
    assert (east["abusive_rows"], east["recall"], east["false_alarm_rate"]) == (2, 0.5, None)
    shown = run("evaluate", path, "--model", tmp_path / "model", "--group-column", "region").stdout
    assert re.search(r"Recall by group.*\neast +2 +0.500 +0.013 to 0.987", shown, re.DOTALL)


def test_wrong_labels_of_each_kind_are_listed_from_any_batch(evaluate, tmp_path):
    posts = labelled_posts(2500, seed=1)
    rows = [[text, label[0] if label else "ok"] for text, label in posts]
    rows[0][1], rows[1][1], rows[2402][1] = "ok", "insult", "threat"
    listed = evaluate(write_csv(tmp_path / "history.csv", ["text", "label"], rows))
    assert {
        row["id"]: (row["label"], row["reads_as"], row["text"]) for row in listed["suspect_labels"]
    } == {
        "1": ([], "abusive", rows[0][0]),
        "2": (["insult"], "threat", rows[1][0]),
        "2403": (["threat"], "harmless", rows[2402][0]),
    }


def test_a_common_kind_of_wrong_label_does_not_crowd_out_a_rare_one():
    scores = np.array([*np.linspace(0, 0.1, 50), 0.8])
    posts = [Post(id=str(row), text="") for row in range(51)]
    listed = find_label_errors(posts, [("insult",)] * 50 + [()], scores, {})
    assert [int(error.id) for error in listed] == [*range(19), 50]


def test_the_likeliest_class_is_among_those_that_the_file_has(run, tmp_path):
    rows = [("you are an idiot", "Insult."), ("I will kill you", "threat"), (KIND[0], "none")]
    path = write_csv(tmp_path / "history.csv", ["text", "label"], rows)
    figures = json.loads(run("evaluate", path, "--model", "starter-fast", "--json").stdout)
    assert (list(figures["classes"]), figures["likeliest_class_accuracy"]) == (
        ["insult", "threat"],
        1,
    )


def test_with_no_abusive_row_recall_is_absent_rather_than_zero(evaluate, tmp_path):
    path = write_csv(tmp_path / "history.csv", ["text", "label"], [("thanks friend", 0)])
    overall = evaluate(path)["overall"]
    assert (overall["false_alarm_rate"], overall["recall"], overall["roc_auc"]) == (0, None, None)


def test_incidents_are_found_in_the_file(evaluate, tmp_path):
    rows = [(f"idiot loser {n}", 1, "u1", "u2", f"2026-05-01 10:{n:02}") for n in range(8)]
    path = write_csv(tmp_path / "history.csv", ["text", "label", "author", "target", "time"], rows)
    [incident] = evaluate(path, "--incidents", tmp_path / "incidents.jsonl")["incidents"]
    assert (incident["kind"], incident["target"]) == ("repeated_harassment", "u2")
    assert json.loads((tmp_path / "incidents.jsonl").read_text()) == incident


def test_names_from_the_file_cannot_drive_the_terminal(run, tmp_path):
    rows = [("hello", "ok", "\x1b[2J[red]x"), ("you idiot", "\x1b]0;title\x07", "y")]
    path = write_csv(tmp_path / "history.csv", ["text", "label", "team"], rows)
    result = run("evaluate", path, "--group-column", "team", "--model", "starter-fast")
    assert "[red]x" in result.stdout
    assert "\x1b" not in result.output


def test_unreadable_rows_are_counted(run, tmp_path):
    rows = [(SWEDISH, 0), (SWEDISH, 1), (KIND[0], 0)]
    path = write_csv(tmp_path / "history.csv", ["text", "label"], rows)
    shown = run("evaluate", path, "--model", "starter-fast").stdout
    assert "could not read 2 of them" in shown
    assert "likely to be wrong" not in shown
