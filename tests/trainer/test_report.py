import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np

from tests.trainer.samples import dataset, labelled_posts, write_csv
from upstander.trainer.fit import fit
from upstander.trainer.recipe import load_recipe
from upstander.trainer.report.charts import TEXT, explain

MARKUP = '<script>alert(1)</script><img src="x" onerror="alert(1)"> $\\frac{$ {{7*7}}'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.images, self.text = set(), {}, ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "img":
            self.images[dict(attributes)["alt"]] = dict(attributes)["src"]

    def handle_data(self, data):
        self.text += data


def marked_up_file(tmp_path):
    rows = [
        (f"{text} {MARKUP}", label[0] if label else "ok", n % 7 + len(label), "ab"[n % 3 % 2])
        for n, (text, label) in enumerate(labelled_posts(120, noise=0.4))
    ]
    return write_csv(tmp_path / "posts.csv", ["text", "label", "age", "<b>$^$"], rows)


def assert_self_contained_and_escaped(page):
    assert MARKUP in page.text
    assert page.tags.isdisjoint({"script", "link", "a", "iframe"})
    for address in page.images.values():
        kind, _, content = address.partition(",")
        assert kind == "data:image/svg+xml;base64"
        assert ElementTree.fromstring(base64.b64decode(content)).tag.endswith("svg")


def test_train_and_evaluate_write_a_page_on_which_text_stays_text(run, tmp_path):
    path = marked_up_file(tmp_path)
    run("train", path, "--out", tmp_path, "--feature-columns", "*", "--report", tmp_path / "a.html")
    run("evaluate", path, "--report", tmp_path / "b.html")
    trained, evaluated = Page(tmp_path / "a.html"), Page(tmp_path / "b.html")
    assert_self_contained_and_escaped(trained)
    assert_self_contained_and_escaped(evaluated)
    curves = {"ROC curve", "Precision and recall", "Calibration", "Threshold sweep"}
    assert evaluated.images.keys() == curves
    shap = {"SHAP importance", "Dependence on <b>$^$", "Interaction of age and <b>$^$"}
    assert trained.images.keys() >= curves | shap


def test_compare_writes_a_page_with_its_recommendation(run, tmp_path):
    options = ["--folds", 3, "--repeats", 1, "--report", tmp_path / "page.html"]
    result = run("compare", marked_up_file(tmp_path), *options)
    page = Page(tmp_path / "page.html")
    assert_self_contained_and_escaped(page)
    assert result.stdout.splitlines()[-1] in page.text


def test_shap_values_add_up_to_the_scores_and_rank_the_telling_column_first():
    posts = labelled_posts(150, "binary", noise=1)
    random = np.random.default_rng(0)
    features = [{"noise": random.normal(), "sign": random.normal(3 * len(c))} for _, c in posts]
    data = dataset(posts, features)
    model = fit(load_recipe("stemmed-counts").with_columns(["noise", "sign"]), data, seed=0)

    shapley = explain(model.classifier, data.posts)

    assert shapley.strongest_first == ["sign", TEXT, "noise"]
    score_of = dict(
        zip((row["sign"] for row in features), model.judge(data.posts).score, strict=True)
    )
    scores = [score_of[value] for value in shapley.values["sign"]]
    assert np.ptp(scores - sum(shapley.effects.values())) < 1e-6
