"""Work on several cores gives what it gives on one."""

import json

from tests.trainer.samples import labelled_posts, posts_file
from upstander.schemas.post import Post
from upstander.scoring.bundles.bundle import load_starter
from upstander.scoring.classifier import Classifier
from upstander.trainer import comparison, jobs


def test_a_second_stage_decides_the_same_on_several_cores(monkeypatch):
    monkeypatch.setattr(jobs, "cores", lambda: 3)
    starter = Classifier(load_starter())
    texts = ["eres un idiota", *(text for text, _ in labelled_posts(40)), "bonjour à tous"]
    posts = list(map(Post, texts))
    alone = starter.judge(posts, evidence=True)
    assert alone.second_stage.any()
    assert jobs.judge_on_all_cores(starter, posts, evidence=True).decisions() == alone.decisions()


def test_folds_give_the_same_figures_in_other_processes(run, tmp_path, monkeypatch):
    file = posts_file(tmp_path / "posts.csv", 120, "binary", noise=0.3)

    def figures():
        options = ["--recipe", "default,adapted:starter-fast", "--folds", 2, "--repeats", 1]
        folds = json.loads(run("compare", file, *options, "--json").stdout)["folds"]
        return {
            name: [(fold["brier"], fold["f1"], fold["roc_auc"]) for fold in by_fold]
            for name, by_fold in folds.items()
        }

    here = figures()
    monkeypatch.setattr(comparison, "_ROWS_FOR_PROCESSES", 0)
    monkeypatch.setattr(comparison, "cores", lambda: 2)
    assert figures() == here
