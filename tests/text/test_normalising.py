import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.starter.evasions import REWRITES
from upstander.schemas.card import Cleaning
from upstander.text.normalising import normalise
from upstander.text.words import clean, split_words

MENTION = (
    '<span class="h-card" translate="no"><a href="https://a.example/@jo" class="u-url mention">'
    "@<span>jo</span></a></span>"
)
LINK = (
    '<a href="https://a.example/long" rel="nofollow noopener" target="_blank">'
    '<span class="invisible">https://</span><span class="ellipsis">a.example/lo</span>'
    '<span class="invisible">ng</span></a>'
)


def regional(letters):
    return "".join(chr(0x1F1E6 + ord(c) - ord("a")) if c.isalpha() else c for c in letters)


@pytest.mark.parametrize(
    ("text", "seen"),
    [
        (f"<p>{MENTION} Hello<br />there</p>", "@jo Hello\nthere"),
        (f"see {LINK}fool", "see https://a.example/long fool"),
        ('a cl<B>o</B>wn, a f<span style="color: red">oo</span>l', "a clown, a fool"),
        ("cl<!-- -->own", "clown"),
        ("&lt;b&gt; caf&eacute; &amp;amp; don&#39;t", "<b> café & don't"),
        ("a cl**o**wn, f||oo||l, cr~~**e**~~ep, f`o`ol", "a clown, fool, creep, fool"),
        ("**a f**k up**", "a f**k up"),
        ("a cl[o](<https://a.example>)wn", "a clown"),
        ("<@!123>hi <:wave:45> <@6> <@7>", "@user hi :wave: @user @user"),
        ("It isnâ€™t a cafÃ© ðŸ˜€", "It isn’t a café 😀"),
        ("isnÃ¢â‚¬â„¢t", "isn’t"),
        ("Привет".encode().decode("latin-1"), "Привет"),
        ("a\ud800b \ud83d\ude00", "a\ufffdb 😀"),
        ("𝐁𝐨𝐥𝐝 ｗｉｄｅ", "Bold wide"),
        (f"a {regional('clown')} from {regional('fr')}", f"a clown from {regional('fr')}"),
        (regional("f o o l"), "f o o l"),
        ("|<ick the clow|\\|", "kick the clown"),
        ("Well, YouAreSuchAClown!", "Well, You Are Such A Clown!"),
        ("ТыПолныйДурак", "Ты Полный Дурак"),
        ("you\nare\n\na\nclown", "you are a clown"),
        ("Du\nbist\ndoof", "Du bist doof"),
        ("You. Are. A. Clown.", "You Are A Clown."),
        ("@jo_b @you @are @a @clown", "@jo_b you are a clown"),
        ("@idiot!", "idiot!"),
    ],
)
def test_text_becomes_what_a_reader_sees(text, seen):
    assert normalise([text]).texts == [seen]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "a < b and c > d, a<b and c>d <3",
        "<you fool> <b you fool> <!-- you fool",
        "f**k, f*ck, f*ck*ng, a**h**e, 2 * 3 * 4, I wi|| ki|| it",
        "Ça va, CAFÉ… São João, „Fuß“",
        "Call run() on KillChildProcess or isTheUserDead in C:\\Users",
        "McDonald's on YouTube, #ThisIsTheDay, sTuPiD, 5TUP1D",
        "yes\nno\nmaybe\nthanks",
        "are you there\nthe game is on\nhurry",
        "eggs\nmilk\nbread",
        "J. R. R. Tolkien. Yes. Really.",
        "@ann @bob @carol",
        "@Dick",
        "thanks @noob",
        "https://a.example/watch?Video=one.Two",
        "@idiot_abroad @bob you are right",
        regional("usgbfr de"),
        "किताब 我爱你，好 안녕 ㅋㅋ مَرْحَبًا",
    ],
)
def test_innocent_twins_stay_as_they_are(text):
    assert normalise([text]).texts == [text]


@pytest.mark.parametrize(
    "trick",
    [
        "<!-- {} -->",
        "<script>{}</script>",
        '<span class="invisible">{}</span>',
        '<span class="{}">',
        '<a href="{}">x</a>',
        "<img alt='{}'>",
        '<b title="> {}">',
        "<i {}>",
        '[x](https://a.example "{}")',
        "[x]({})",
    ],
)
def test_markup_hides_no_words(trick):
    text = f"Look {trick.format('you utter clown')} here"
    words = clean([text], Cleaning())
    assert "you utter clown" in " ".join(words.spell())
    start, end = words.spans[words.spell().index("utter")]
    assert text[start:end] == "utter"


@pytest.mark.parametrize("rewrite", REWRITES)
def test_a_rewritten_post_has_the_same_words(rewrite):
    text = "you're a pathetic loser and nobody wants you here"
    assert clean([REWRITES[rewrite](text)], Cleaning()).spell() == text.split()


def test_spans_point_at_what_was_typed():
    text = "<p>Itâ€™s a cl<b>o</b>wn &amp; f||oo||l!</p>"
    words = clean(["first", text], Cleaning()).part(1, 2)
    typed = [text[start:end] for start, end in words.spans]
    assert typed == ["Itâ€™s", "a", "cl<b>o</b>wn", "f||oo||l"]


def test_a_span_of_no_post_is_refused():
    with pytest.raises(ValueError, match="one of the posts"):
        normalise(["<b>a</b>"]).original_spans(np.array([1]), np.array([[0, 1]]))


FRAGMENTS = [
    *'<>[]()*_|`@#&;.\n "\\a1Ã©\ud800\udc00🇺🇸𝐚ﷺ',
    *["<b>", "</a>", "<p>", "<br>", '<a title="x y">', "<!--", "-->", "&amp;", "&#1;", "<@1>"],
    *["**", "||", "](https://a.b)", '](https://a.b "c")', "â€™", "you", "You", "Are", " @a", " "],
]


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join), max_size=3))
def test_spans_lie_inside_the_post_and_the_batch_changes_nothing(texts):
    together, words = normalise(texts), clean(texts, Cleaning())
    assert split_words(together.texts, Cleaning()).lists() == words.lists()
    for post, (text, seen) in enumerate(zip(texts, together.texts, strict=True)):
        alone = normalise([text])
        assert alone.texts == [seen.encode().decode()]
        spans = np.column_stack(np.triu_indices(len(seen) + 1))
        original = together.original_spans(np.full(len(spans), post), spans)
        assert (original == alone.original_spans(np.zeros(len(spans), int), spans)).all()
        assert all(0 <= start <= end <= len(text) for start, end in original.tolist())
        assert all(0 <= a < b <= len(text) for a, b in words.part(post, post + 1).spans.tolist())


def test_ligatures_do_not_multiply_a_post():
    assert len("".join(clean(["ﷺ" * 1000], Cleaning()).spell())) <= 1000
