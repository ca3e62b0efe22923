import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from upstander.schemas.card import Cleaning
from upstander.text.languages.identifier import CODES, identify
from upstander.text.words import clean

JUDGED = {
    "en": "I think we should leave before it gets dark",
    "es": "manana no puedo ir porque tengo que trabajar",
    "pt": "vc nao vai acreditar no que aconteceu ontem",
    "fr": "jsp pourquoi il est pas venu hier soir",
    "de": "ich hab heute echt keinen bock mehr",
    "it": "stasera non esco perche sono stanca",
    "nl": "ik heb vandaag echt geen zin meer",
    "pl": "nie wiem co mam teraz zrobic",
    "tr": "bugun cok yorgunum yarin gorusuruz",
    "ru": "я сегодня никуда не пойду",
    "uk": "я сьогодні нікуди не піду",
    "el": "δεν ξερω τι να κανω τωρα",
    "ar": "والله ما ادري وش اسوي الحين",
    "hi": "मुझे आज कहीं नहीं जाना है",
    "id": "aku gak tau mau ngapain hari ini",
    "vi": "hom nay minh khong di hoc duoc",
    "zh": "我今天不想出门",
    "ja": "今日はどこにも行きたくない",
    "ko": "오늘은 아무데도 가기 싫어",
}
OTHERS = {
    "sw": "sijui kwa nini hakuja shuleni jana",
    "tl": "hindi ko alam kung bakit wala siya kahapon",
    "sh": "ne znam zašto jučer nije došao u školu",
    "sq": "nuk e di pse nuk erdhi dje në shkollë",
    "sv": "jag vet inte varför han inte kom igår",
    "ro": "nu stiu de ce nu a venit ieri la scoala",
    "fa": "نمی دانم چرا دیروز به مدرسه نیامد",
    "ur": "مجھے نہیں معلوم وہ کل کیوں نہیں آیا",
    "th": "ไม่รู้ว่าทำไมเมื่อวานเขาไม่มา",
    "ta": "அவன் நேற்று ஏன் வரவில்லை என்று தெரியவில்லை",
    "bg": "не знам защо вчера не дойде на училище",
    "mr": "तो काल शाळेत का आला नाही मला माहित नाही",
}
NEVER_SEEN = [
    "angazi ukuthi kungani engafikanga esikoleni izolo",  # Zulu
    "ez dakit zergatik ez zen atzo eskolara etorri",  # Basque
    "tsy fantatro hoe nahoana izy no tsy tonga omaly",  # Malagasy
    "არ ვიცი რატომ არ მოვიდა გუშინ",  # Georgian
    "అతను నిన్న ఎందుకు రాలేదో నాకు తెలియదు",  # Telugu
]
ABUSE = ["te odio", "pinche pendejo", "du Hurensohn", "ta gueule", "chup kar kutte", "сука", "滚"]
ENGLISH = [
    "gg wp ez mid noob",
    "ngl that fit is lowkey bussin fr",
    "he be workin all day, ain't nobody finna stop him",
    "nit: rename ctx to getFooBar and rebase, lgtm otherwise",
    "y0u 4re a l0ser",
    "yоu аrе а lоsеr",
    "I had lunch with Oluwaseun at the café",
    "that was definately teh best game",
    "Cristiano Ronaldo scored again #HalaMadrid",
    "AHAHAHAH",
]


def identified(*texts):
    found = identify(texts, clean(texts, Cleaning()))
    return list(zip(found.codes.tolist(), found.all_english.tolist(), strict=True))


@pytest.mark.parametrize(("code", "text"), (JUDGED | OTHERS).items())
def test_a_sloppy_sentence_gets_its_code(code, text):
    assert identified(text) == [(code, code == "en")]


def test_hindi_in_latin_letters_is_hindi():
    assert identified("yaar mujhe kuch samajh nahi aa raha") == [("hi", False)]


@pytest.mark.parametrize("text", NEVER_SEEN)
def test_a_language_that_was_never_seen_is_not_taken_for_a_judged_one(text):
    [(code, all_english)] = identified(text)
    assert code not in [*JUDGED, "zxx"]
    assert not all_english


@pytest.mark.parametrize("abuse", [*ABUSE, "te voy a matar", "Te Voy A Matar", "2个白痴"])
@pytest.mark.parametrize("frame", ["{}", "thanks for the game bro, {}", "ok {} see you at school"])
def test_a_little_foreign_abuse_is_not_all_english(abuse, frame):
    [(_, all_english)] = identified(frame.format(abuse))
    assert not all_english


@pytest.mark.parametrize("text", ENGLISH)
def test_slang_names_typos_and_disguises_stay_english(text):
    assert identified(text) == [("en", True)]


@pytest.mark.parametrize("text", ["", " \n", "😂🔥", "12 345", "https://a.example/b @Sam_1", "?!"])
def test_a_post_without_words_has_no_language(text):
    assert identified(text) == [("zxx", True)]


def test_length_neither_hides_foreign_words_nor_makes_english_foreign():
    english = "we walked home after the game. " * 2000
    assert identified(english, english + "te voy a matar", "好" * 50_000) == [
        ("en", True),
        ("en", False),
        ("zh", False),
    ]


def test_an_empty_batch_gives_empty_arrays():
    found = identify([], clean([], Cleaning()))
    assert found.codes.shape == found.all_english.shape == (0,)
    assert found.all_english.dtype == np.bool_


def test_words_of_other_texts_are_refused():
    with pytest.raises(ValueError, match="2 texts"):
        identify(["a", "b"], clean(["a"], Cleaning()))
    with pytest.raises(ValueError, match="other texts"):
        identify([""], clean(["te voy a matar"], Cleaning()))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.text() | st.sampled_from([*JUDGED.values(), *ABUSE, *ENGLISH]), max_size=8))
def test_a_result_is_a_known_code_whatever_the_batch(texts):
    together = identified(*texts)
    assert together == [identified(text)[0] for text in texts]
    assert all(code in CODES for code, _ in together)
    assert all(code in ("en", "zxx") for code, all_english in together if all_english)
