import json

import pytest

from tests.trainer.samples import labelled_posts, posts_file, write_csv
from upstander.schemas.errors import UpstanderError


@pytest.fixture
def compare(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    posts_file(tmp_path / "posts.csv", 300, "binary", noise=0.2)
    blind = 'extends = "stemmed-counts"\n[selection]\nmethod = "frequency"\nkeep = 2'
    (tmp_path / "blind.toml").write_text(blind)
    return lambda recipes, *options: run(
        "compare", "posts.csv", "--recipe", recipes, "--repeats", 1, *options
    )


def test_a_good_recipe_is_told_from_a_plainly_bad_one(compare):
    last_line = compare("blind.toml,stemmed-counts").stdout.splitlines()[-1]
    assert last_line.startswith("Use stemmed-counts:")


def test_a_recipe_is_not_told_from_itself(compare):
    result = json.loads(
        compare("stemmed-counts:sgd,stemmed-counts:sgd,blind.toml", "--json").stdout
    )
    first, second, _ = ([fold["roc_auc"] for fold in folds] for folds in result["folds"].values())
    assert first != second
    assert "can't be told apart" in result["verdict"]
    assert "beats the rest" in result["verdict"]


def test_a_recipe_that_cannot_be_served_is_never_the_advice(compare):
    assert "Use blind: it is the only one" in compare("stemmed-counts:svc,blind.toml").stdout


@pytest.mark.parametrize("option", ["--group-column", "--time-column"])
def test_folds_can_go_by_group_or_by_time(compare, tmp_path, option):
    rows = [(text, bool(label), n // 10) for n, (text, label) in enumerate(labelled_posts(300))]
    write_csv(tmp_path / "posts.csv", ["text", "toxic", "week"], rows)
    result = json.loads(compare("blind.toml,stemmed-counts", option, "week", "--json").stdout)
    assert [len(folds) for folds in result["folds"].values()] == [5, 5]
    assert result["verdict"].startswith("Use stemmed-counts")


def test_folds_too_small_to_judge_are_refused(compare, tmp_path):
    posts_file(tmp_path / "posts.csv", 12, "binary")
    with pytest.raises(UpstanderError, match="lower --folds"):
        compare("blind.toml,stemmed-counts")


def test_a_file_of_only_calls_for_help_is_ranked_by_a_label_rule(compare, tmp_path):
    rows = [(text, "suicide" if label else "none") for text, label in labelled_posts(90, "binary")]
    write_csv(tmp_path / "posts.csv", ["text", "label"], rows)
    with pytest.raises(UpstanderError, match="only calls for help"):
        compare("blind.toml,stemmed-counts")
    ranked = compare("blind.toml,stemmed-counts", "--label-rule", "label = suicide")
    assert ranked.stdout.splitlines()[-1].startswith("Use stemmed-counts:")
