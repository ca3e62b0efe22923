import json
import subprocess
import sys

import numpy as np
import pytest

from tests.scoring.models import ABUSIVE, POSTS, small_bundle
from upstander.schemas.cleaning import Cleaning
from upstander.schemas.errors import UpstanderError
from upstander.scoring.bundles.bundle import ARRAYS, CARD, Bundle
from upstander.scoring.classifier import Classifier
from upstander.text.kernels.keys import word_keys


@pytest.fixture(scope="module")
def bundle():
    return small_bundle()


def test_loads_in_a_fresh_process_without_the_training_libraries(tmp_path):
    bundle = small_bundle(cleaning=Cleaning(stop_words=True, stemmer="porter"))
    bundle.save(tmp_path)
    script = """
import json, sys
from upstander.scoring.bundles.bundle import Bundle
from upstander.scoring.classifier import Classifier
print(json.dumps(Classifier(Bundle.load(sys.argv[1])).judge(sys.argv[2:]).score.tolist()))
assert not {"upstander.trainer", "sklearn", "torch", "pandas", "scipy.stats"} & sys.modules.keys()
"""
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path, *POSTS[-20:]])
    assert json.loads(output) == Classifier(bundle).judge(POSTS[-20:]).score.tolist()


def test_the_same_data_gives_the_same_files(bundle):
    assert small_bundle().to_files() == bundle.to_files()


def test_any_change_gives_another_version(bundle):
    moved = {**bundle.arrays, "layer0.bias": bundle.arrays["layer0.bias"] + 1}
    others = [bundle.with_card(thresholds={}), Bundle.build(bundle.card, moved)]
    assert len({bundle.version, *(other.version for other in others)}) == 3


def test_a_card_that_was_saved_with_other_line_ends_is_the_same_model(bundle):
    files = bundle.to_files()
    files[CARD] = files[CARD].replace(b"\n", b"\r\n")
    assert Bundle.from_files(files).version == bundle.version


def test_holds_no_token_of_a_single_post_however_often_it_was_posted():
    posts = [*POSTS, *["zqxsecret zqxsecret lives here"] * 5, "zqxshared one", "zqxshared two"]
    files = small_bundle(posts, [*ABUSIVE, *[True] * 7]).to_files()
    secret, shared = (key.tobytes() for key in word_keys(["zqxsecret", "zqxshared"]))
    content = b"".join(files.values())
    assert shared in content
    assert secret not in content
    assert b"zqx" not in content


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        (ARRAYS, lambda data: data[:-1] + bytes([data[-1] ^ 1]), "digest"),
        (ARRAYS, lambda data: data[:-9], "damaged"),
        (ARRAYS, lambda data: b"", "damaged"),
        (CARD, lambda data: data.replace(b"0.5", b"0.1"), "digest"),
        (CARD, lambda data: data[:50], "damaged"),
        (CARD, lambda data: b"\xff\xfe\xfd", "damaged"),
        (CARD, lambda data: b"[" * 100_000, "damaged"),
        (CARD, lambda data: b"7", "damaged"),
        (CARD, lambda data: data.replace(b'"format": 2', b'"format": 3'), "newer"),
        (CARD, lambda data: data.replace(b'"version": 2', b'"version": 3'), "newer"),
    ],
)
def test_damaged_files_are_refused(bundle, name, damage, cause):
    files = bundle.to_files()
    with pytest.raises(UpstanderError, match=cause):
        Bundle.from_files(files | {name: damage(files[name])})


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("layer0.weights", lambda array: array[:-1]),
        ("layer0.weights", lambda array: array * np.nan),
        ("layer0.bias", lambda array: array + np.inf),
        ("block0.idf", lambda array: array[:-1]),
        ("block0.keys", lambda array: array.astype(np.float64)),
    ],
)
def test_arrays_that_do_not_fit_the_card_are_refused(bundle, name, change):
    with pytest.raises(UpstanderError, match=name):
        Bundle.build(bundle.card, {**bundle.arrays, name: change(bundle.arrays[name])})


def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(UpstanderError, match=r"card\.json cannot be read"):
        Bundle.load(tmp_path)
