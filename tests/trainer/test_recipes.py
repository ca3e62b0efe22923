import networkx
import numpy as np
import pytest
from scipy.sparse import csr_matrix

from tests.trainer.samples import CLASS_WORDS, FILLER, dataset, labelled_posts
from upstander.commands.training import RECIPE_HELP
from upstander.schemas.errors import UpstanderError
from upstander.text.kernels.keys import word_keys
from upstander.trainer.fit import fit
from upstander.trainer.inputs import balance, fit_inputs, pagerank
from upstander.trainer.models.interface import TrainingSet
from upstander.trainer.recipe import SHIPPED, Balancing, load_recipe

DATA, UNSEEN = (dataset(labelled_posts(240, "binary", seed)) for seed in (0, 1))


@pytest.fixture
def written(tmp_path):
    def written(toml):
        (tmp_path / "mine.toml").write_text(toml)
        return load_recipe(str(tmp_path / "mine.toml"))

    return written


@pytest.mark.parametrize("name", SHIPPED)
def test_each_shipped_recipe_loads_and_is_in_the_help(name):
    assert load_recipe(name).description
    assert name in RECIPE_HELP


def test_a_recipe_extends_another_key_by_key(written):
    recipe = written('extends = "default"\n[model]\nC = 3\n[cleaning]\nlanguage = "turkish"')
    assert (recipe.name, recipe.model.candidates) == ("mine", [{"C": 3}])
    assert recipe.features == load_recipe("default").features


def test_a_swapped_model_inherits_no_settings():
    assert load_recipe("survey-smote:lda").model.candidates == [{}]


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("[cleanng]", "cleanng: there is no such key"),
        ("[model]\nmax_itr = 5", "no setting 'max_itr', but has 'max_iter'"),
        ('[model]\nkind = "oracle"', "no model 'oracle'"),
        ('[model]\nkind = "fusion-mlp"\ndropout = [0.1]', "one for each hidden layer"),
        ('[model]\nkind = "fusion-mlp"\nepoch = 1', "epoch: there is no such key"),
        ('[model]\nkind = "knn"\n[balancing]\nmethod = "class-weights"', "takes no class weights"),
        ('[[features]]\nunit = "char"\n[selection]\nmethod = "pagerank"', "PageRank ranks words"),
        ('[[features]]\nkind = "hashing"\n[selection]\nmethod = "chi2"', "selection picks terms"),
        ("[[features]]\nmin_posts = 1", "min_posts"),
        ("features = []", "no inputs"),
        ('[thresholds]\ntarget = "recall"\nvalue = 90', "write 90% as 0.9"),
        ("[model", "not UTF-8 TOML"),
    ],
)
def test_a_wrong_key_or_an_impossible_combination_is_named(written, toml, message):
    with pytest.raises(UpstanderError, match=message):
        written(f'extends = "stemmed-counts"\n{toml}')


@pytest.mark.parametrize(
    "changes",
    [
        {"features": [{"kind": "hashing", "buckets": 256}]},
        {"features": [{"kind": "word2vec", "dimensions": 8}, {"kind": "presence"}]},
        {"features": [{"kind": "tfidf", "unit": "char", "ngrams": (3, 4), "max_terms": 150}]},
        {"selection": {"method": "chi2", "keep": 8}},
        {"balancing": {"method": "class-weights"}},
        {"balancing": {"method": "smote", "drop_duplicates": True}},
        {"balancing": {"method": "undersample"}},
    ],
    ids=str,
)
def test_each_part_makes_a_model_that_is_served_as_it_was_fitted(changes):
    model = fit(load_recipe("stemmed-counts", **changes), DATA, seed=0)
    judged = model.judge(UNSEEN.posts)
    library = model.estimator.predict_proba(model.inputs.matrix(UNSEEN.posts))
    np.testing.assert_allclose(judged.scores, library, atol=1e-5)
    assert (judged.flagged == UNSEEN.abusive).mean() > 0.95


def kept(method, keep, data):
    selection = {"method": method, "keep": keep}
    recipe = load_recipe("default", features=[{"kind": "counts"}], selection=selection)
    return set(fit_inputs(recipe, data, seed=0).blocks[0].keys)


def test_frequency_keeps_common_words_and_chi_square_telling_ones():
    assert kept("frequency", 4, DATA) <= set(word_keys(FILLER))
    assert kept("chi2", 4, DATA) == set(word_keys(CLASS_WORDS["insult"]))


def test_pagerank_keeps_the_word_that_others_lead_to_and_seeds_move_it():
    friendly = [(f"{word} friend", ()) for word in ("dear", "old", "my", "best")]
    abusive = [(f"{word} loser", ("insult",)) for word in ("sad", "big")]
    data = dataset([(f"{n} {text}", c) for n, (text, c) in enumerate((friendly + abusive) * 2)])
    assert kept("pagerank", 1, data) == set(word_keys(["friend"]))
    assert kept("seeded-pagerank", 1, data) == set(word_keys(["loser"]))


def test_pagerank_agrees_with_networkx():
    random = np.random.default_rng(0)
    edges = random.integers(1, 5, (30, 30)) * (random.random((30, 30)) < 0.08)
    teleport = random.random(30)
    graph = networkx.from_numpy_array(edges, create_using=networkx.DiGraph)
    theirs = networkx.pagerank(graph, 0.85, dict(enumerate(teleport)), max_iter=500, tol=1e-12)
    np.testing.assert_allclose(
        pagerank(csr_matrix(edges), teleport, 0.85), list(theirs.values()), atol=1e-9
    )


@pytest.mark.parametrize(
    ("method", "rare", "size"), [("smote", 3, 20), ("smote", 1, 20), ("undersample", 3, 3)]
)
def test_resampling_evens_the_classes_however_tiny(method, rare, size):
    truth = (np.arange(20 + rare) < rare)[:, None]
    matrix = csr_matrix(np.random.default_rng(0).random((len(truth), 4)))
    training_set = TrainingSet(matrix, truth, 1 - truth[:, 0], None, "sigmoid")
    balanced = balance(Balancing(method=method), training_set, seed=0)
    assert (balanced.truth.sum(), balanced.matrix.shape[0]) == (size, 2 * size)


@pytest.fixture
def tiny_language_model(tmp_path):
    import transformers

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "alpha", "beta", "gamma"]
    words += FILLER
    transformers.BertTokenizer({word: n for n, word in enumerate(words)}).save_pretrained(tmp_path)
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = transformers.BertConfig(vocab_size=len(words), intermediate_size=8, **sizes)
    transformers.BertForMaskedLM(config).save_pretrained(tmp_path)
    return str(tmp_path)


def test_augmentation_changes_one_word_and_makes_no_rare_word_common(tiny_language_model):
    from upstander.trainer.inputs import augment

    augmentation = {"model": tiny_language_model, "copies": 3}
    recipe = load_recipe("stemmed-counts", augmentation=augmentation)
    augmented = augment(recipe.augmentation, DATA, 0, lambda *_: None)
    assert augmented.texts[: len(DATA)] == DATA.texts
    assert augmented.abusive.tolist() == DATA.abusive.tolist() * 4
    pairs = list(zip(augmented.texts[len(DATA) :], DATA.texts * 3, strict=True))
    assert {len(new.split()) - len(old.split()) for new, old in pairs} == {-1, 0, 1}
    assert all(new != old for new, old in pairs)

    private = dataset([*labelled_posts(60, "binary"), ("ask zorbulak the idiot", ("insult",))])
    keys = fit(recipe, private, seed=0).inputs.blocks[0].keys
    assert np.isin(word_keys(["zorbulak", "idiot"]), keys).tolist() == [False, True]
