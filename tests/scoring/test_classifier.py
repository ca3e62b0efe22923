import gc
import sys

import numpy as np
import psutil
import pytest

from harness.posts import posts_of
from tests.scoring.models import small_bundle
from upstander.schemas.post import MAX_POST_BYTES
from upstander.scoring.bundles.bundle import Bundle, Dense, assemble, load_starter
from upstander.scoring.classifier import Classifier

INSULT = "You are a worthless idiot."


@pytest.fixture(scope="module")
def classifier():
    return Classifier(load_starter("starter-fast"))


@pytest.mark.parametrize(
    "text",
    ["", " \n", "\u200b", "วันนี้อากาศดี", "Jag tycker att det här är en mycket bra idé"],
)
def test_a_post_that_cannot_be_read_says_so(classifier, text):
    judgement = classifier.judge(posts_of([text, "What a fine morning, @Sam 🙂"]))
    assert judgement.unreadable.tolist() == [True, False]
    assert not judgement.flagged.any()


def test_counts_words_and_unknown_words(classifier):
    judgement = classifier.judge(posts_of(["the qzxv cat 42 🙂 @Sam", "vxzq"]))
    assert (judgement.words, judgement.unknown_words) == (4, 2)


def test_evidence_is_only_for_flags_and_only_when_asked_for(classifier):
    judgement = classifier.judge(posts_of(["Good morning.", INSULT]))
    assert judgement.spans(0) == []
    assert any("idiot" in INSULT[start:end] for start, end, _ in judgement.spans(1))
    assert classifier.judge(posts_of([INSULT]), evidence=False).spans(0) == []


@pytest.mark.parametrize(
    "filler",
    ["word ", "a", "a ", "a.", "ab-", "#ab", "@a", "l0l ", "&amp;",
     "&", "\u0301\u0323", "\u200b", "'", "😀", "\ud800", "я"],
    ids=ascii,
)  # fmt: skip
def test_abuse_is_found_at_the_end_of_the_largest_post(classifier, filler):
    """Quadratic time anywhere would keep this from ever finishing."""
    text = filler * (MAX_POST_BYTES // len(filler.encode(errors="surrogatepass"))) + f"\n{INSULT}"
    spans = classifier.judge(posts_of([text])).spans(0)
    assert any("idiot" in text[start:end] and end - start < 30 for start, end, _ in spans)


def resident_after(work):
    work()
    gc.collect()
    return psutil.Process().memory_info().rss


def test_memory_is_flat_once_new_words_have_filled_the_cache(classifier):
    def objects_after(start, stop):
        for batch in range(start, stop, 5_000):  # with an accent and digits, Python reads each one
            posts = range(batch, batch + 5_000, 10)
            classifier.judge(
                posts_of([" ".join(f"zé{n}x" for n in range(at, at + 10)) for at in posts])
            )
        gc.collect()
        return sys.getallocatedblocks()

    warm = objects_after(0, 100_000)
    assert objects_after(100_000, 300_000) - warm < 20_000  # keeping them takes 200,000 or more


def test_memory_is_flat_over_200_model_loads():
    bundle = small_bundle()
    starter = load_starter("starter-fast").to_files()

    def load(times):
        for count in range(times):
            cleaning = bundle.card.cleaning.model_copy(update={"stop_words": (f"w{count}",)})
            Classifier(
                Bundle.from_files(starter)
                if count % 5 == 0
                else bundle.with_card(cleaning=cleaning)
            )

    warm = resident_after(lambda: load(20))
    assert resident_after(lambda: load(200)) - warm < 30e6  # one starter takes about this much


@pytest.mark.parametrize(
    ("output", "logits", "overall"),
    [("sigmoid", [0, 9], 0.5), ("sigmoid+overall", [0, 9, -9], 0.5), ("softmax", [0, 0, 0], 1 / 3)],
)
def test_a_call_for_help_flags_without_raising_the_score(output, logits, overall):
    head = Dense([(np.zeros((0, len(logits))), np.array(logits))], output)
    thresholds = {"insult": 0.9, "self_harm": 0.3}
    bundle = assemble(head, [], name="m", classes=tuple(thresholds), thresholds=thresholds)
    (decision,) = Classifier(bundle).judge(posts_of(["any"])).decisions()
    assert (decision.classes, decision.score) == (["self_harm"], pytest.approx(overall))
