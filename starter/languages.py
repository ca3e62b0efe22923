"""Writes the language identifier's model: `python -m starter.languages`."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from unicodedata import category

import numpy as np
import pandas as pd
import wordfreq
from anyascii import anyascii
from numpy.typing import NDArray

from starter import CORPORA
from starter.data.english import english_posts
from upstander.schemas.cleaning import Cleaning
from upstander.scoring.cleaning import clean
from upstander.scoring.cleaning.characters import is_latin
from upstander.scoring.kernels.compiled import Indices
from upstander.scoring.kernels.keys import word_keys
from upstander.scoring.languages.model import (
    BLOCK,
    BLOCK_BITS,
    EDGE,
    ENGLISH,
    FOREIGN_INSULT,
    JUDGED,
    LETTER_BITS,
    MODEL_FILE,
    ONLY_ENGLISH,
    PROFILES,
    STEP,
    STRAY,
    fingerprints,
)
from upstander.scoring.normalising.encoding import code_points

Shares = dict[str, float]

CREDITS = (  # besides the English corpora of `starter.corpora`
    "wordfreq (Speer 2022; CC BY-SA 4.0)",
    "Tatoeba (Artetxe and Schwenk 2019; CC BY 2.0 FR)",
    "NTREX (Federmann et al. 2022; CC BY-SA 4.0)",
    "Jigsaw 2020 (CC0, text CC BY-SA)",
    "ToLD-Br (Leite et al. 2020; CC BY-SA 4.0)",
    "GermEval 2018 (Wiegand et al.; CC BY 4.0)",
    "MLMA (Ousidhoum et al. 2019; MIT)",
    "MPOLD (Chowdhury et al. 2020; Apache-2.0)",
    "PolEval 2019 (Ptaszynski et al.; BSD-3-Clause)",
    "BEEP (Moon et al. 2020; CC BY-SA 4.0)",
    "Curse detection data (2runo 2020; MIT)",
)
TABLES = """
    multi-tatoeba multi-ntrex multi-jigsaw2020-val pt-toldbr de-germeval2018 fr-mlma ar-mlma
    ar-mpold pl-poleval2019 ko-beep ko-curse
"""
PHRASES = Path(__file__).with_name("phrases") / "languages"
WORDFREQ_NAMES = {"id-MY": "ms", "no": "nb", "tl": "fil"}
UNSPACED = ("zh", "ja", "th", "ko")  # their letters say enough, so no words are listed
POOLS = {
    "und-Latn": "es fr de it pl tr hi-Latn id vi fi hu is lt lv ro sh sv tl",
    "und-Cyrl": "ru uk bg mk",
    "und-Arab": "ar fa ur",
    "und-Deva": "hi",
}
# A pool's cost for each word. Arabic's dialects would otherwise pass for unknown languages.
POOL_COSTS = {"und-Latn": 0.25, "und-Cyrl": 0.25, "und-Arab": 1.25, "und-Deva": 0.25}
# Together just under 2**19 distinct words, beyond which their table in memory doubles.
LISTED_IN_ENGLISH, LISTED_IF_JUDGED, LISTED_OTHERWISE = 60_000, 23_000, 8_000
KEPT_GRAMS = (3000, 500, 1000)  # each profile's commonest letters, pairs and triples
# What English speakers type in games, chats and code review, and edited prose lacks.
CHAT = """
    gg ggs ggwp wp gj gl hf glhf ez ezz ezpz izi afk brb bbl gtg g2g ty tyvm thx tnx np nvm idk idc
    ikr imo imho irl jk kk ok okk oki w l zz lol lul lel lmao lmfao rofl kek kekw xd xdd omg omfg
    ffs stfu gtfo kys smh tbh ngl fr frfr ong istg rn af asf tf wyd hbu wbu wya hmu ily ilu lmk
    pls plz plox sry soz cya ur u r y ya yea yah yep yup nah naw nope noob noobs nub nab newb rekt
    pwn pwned op nerf buff gank ganked ult ulti aoe dps xp hp mana mmr elo smurf dc rq ff lag ping
    mid bot top jg supp carry tank feed feeder ward wards def rax creep creeps rosh tp mia ss ks
    pog poggers sus rizz bruh bro bruv fam bae bestie finna tryna imma ima gon bout dat dis dem da
    doe tho cuz coz bc yall aint wat wut wha dont cant im ive haha hahaha hahahaha ahaha hehe hehehe
    hah heh hmm hm meh ugh oof uwu yeet lgtm ptal nit wip todo fixme repo async init impl config
    args kwargs param params enum bool int str var const def func ctx api cli ci pr wtf wth
"""
# Languages that no source covers, and that would pass for a judged one: their commonest words,
# model-written and roughly in order, and the relatives that stand in for the rest.
RELATIVES = {"af": "nl", "az": "tr", "be": "ru uk", "gl": "es pt", "mr": "hi", "ne": "hi"}
SKETCHES = {
    "af": """die nie en van is het ek in te jy dit wat 'n op vir om my met sy hy ons was sal dat
        maar jou hulle kan as aan so gaan ook daar nou baie se na moet wil word by sê hom haar hoe
        toe al of net julle weet mense goed nog uit dan hierdie daardie wees kry maak kom niks
        altyd asseblief dankie lekker vandag môre hoekom waar omdat sonder tussen oor deur teen
        tyd lewe dink kyk praat gesê gedoen iets almal mooi sleg groot regtig miskien jammer
        vriend vrou kinders skool nuwe eie enige reg moenie sommer bietjie gee bly voel jaar""",
    "az": """və bir bu ki mən sən də da nə o üçün çox ilə var yox amma hər biz siz belə necə mənim
        sənin deyil olan edir idi kimi daha onun sonra indi artıq heç niyə yaxşı pis gəl get səni
        məni mənə sənə ona bütün özü öz ancaq çünki əgər hələ bəli xeyr salam sağ ol olar olub
        edib etmək olmaq lazımdır istəyirəm bilirəm bilmirəm görə qədər vaxt gün sabah dünən
        adam uşaq qız oğlan qadın qardaş ev iş söz həyat böyük kiçik gözəl yeni harada hansı
        zəhmət olmasa təşəkkür xahiş düzgün başqa yalnız həmişə bəlkə əvvəl haqqında yoxdur""",
    "be": """і не у ў на што я з а гэта да як ты ён па але мы за яна вы так яны ад для ўсё усё
        мяне цябе мне табе яго яе іх быў была было былі будзе ёсць няма калі толькі ці ўжо яшчэ
        вельмі можа трэба тут дзе чаму хто які якая якія гэты гэтага таму бо або пра пры пасля
        таксама зараз цяпер сёння заўтра заўсёды ніколі нічога дзякуй добра дзень год час людзі
        чалавек жыццё хачу ведаю кажа рабіць быць мае свой сваё вялікі новы прывітанне""",
    "gl": """de a que e o en non un do da unha os é se con por para as no na máis ao como pero me
        dos das te eu ti moi xa hai foi ten está son ou polo pola cando isto iso este esta ese
        mais súa seu meu miña teu túa lle che nós vós el ela eles tamén sen ata dende onde quen
        porque ben mal hoxe onte mañá agora sempre nunca aínda despois moito moitas nada algo
        todo facer fai dicir teño tes quero sei vou imos es cousa cousas xente home muller neno
        vida tempo día noite traballo grazas boas bo cun cunha dun dunha nun nunha coa co""",
    "ha": """da a ya na ba ta ne ce wannan za su ka ki mu ku ni kai ke shi ita yi sun an ko kuma
        amma don daga cikin ga mai masu sai in idan me yaya ina yana tana suna muna kana kina
        akwai babu zai zan wani wata wanda domin saboda haka yanzu yau gobe jiya sosai kawai
        duk mutum mutane yaro yara mata gida aiki abin abu lokacin rana allah sannu nagode
        lafiya kyau so sani zo tafi gani magana kudi ruwa abinci kasa ƙasa ɗaya biyu wawa""",
    "kk": """және бұл мен бір үшін деп да де сен ол біз сіз олар не бар жоқ емес бірақ осы сол
        менің сенің оның маған саған мені сені өте көп аз жақсы жаман қалай неге қайда кім
        қандай қашан бүгін ертең кеше қазір әлі тағы ғана барлық әр өз болды болады болып керек
        еді екен туралы бойынша кейін дейін адам бала қыз үй жұмыс күн жыл уақыт өмір рахмет
        сәлем иә келді кел кет білмеймін үлкен жаңа немесе себебі егер ма ме ба бе""",
    "mn": """нь би чи энэ тэр юм байна бол ч л гэж нэг бид та тэд миний чиний түүний надад чамд
        намайг чамайг байгаа байсан байх болно биш үгүй тийм юу яагаад яаж хаана хэн хэзээ вэ бэ
        уу үү шүү дээ даа их маш сайн муу бүх бас гэхдээ болон эсвэл учир одоо өнөөдөр маргааш
        өчигдөр хүн хүмүүс хүүхэд гэр ажил өдөр жил цаг амьдрал баярлалаа хэрэгтэй мэдэхгүй
        гэсэн дээр дотор хамт тухай дараа өмнө шинэ том хийх явах ирсэн өөр хоёр""",
    "mr": """आहे आणि नाही हे मी तू या व ते तो ती का काय पण आहेत एक हा ही मला तुला त्या आम्ही तुम्ही
        आपण होते होता होती तर की ना खूप आता मध्ये साठी माझा माझे माझी माझ्या तुझा तुझे तुझी तुझ्या
        त्याचा त्याच्या त्यांच्या त्यांनी त्याला त्यांना आहेस आहात नको नाहीत कसे कसा कुठे कोण कधी
        किती म्हणून म्हणजे किंवा जर तरी सर्व सगळे काही फक्त आज उद्या काल इथे तिथे असे असा असेल
        झाले झाला झाली केले केला केली करा करून करत करतो करणे करण्यासाठी पाहिजे येथे आले आला गेला
        चांगले छान वाईट लोक मुलगा मुलगी घरी वेळ दिवस माहित नंतर पुन्हा नेहमी आपल्या च्या ला रे""",
    "ne": """र छ हो को मा पनि यो म त्यो छन् छैन एक लागि तर के तिमी तपाईं हामी उनी मेरो तिम्रो हाम्रो
        उसको मलाई तिमीलाई लाई ले बाट सँग थियो थिए भयो भएको हुन्छ हुने हुन होइन छु छौ गर्न गर्ने
        गरेको गरे गर्छ गर्नुहोस् भने भनेर भन्ने किन कसरी कहाँ कहिले कति कुनै केही सबै धेरै अहिले आज
        भोलि हिजो यहाँ त्यहाँ यस्तो त्यस्तो राम्रो नराम्रो ठूलो सानो नयाँ मान्छे घर काम कुरा दिन
        थाहा पर्छ सक्छ आफ्नो अनि वा पछि अघि मात्र फेरि सधैं नै त रहेको गयो आयो जस्तो""",
    "so": """oo ka ku iyo ay in uu u waa ah la aan soo ayaa si ee waxaa wax ma waxay wuxuu waxaan
        aad baa ha loo lagu kale ugu mid ahaa yahay tahay aniga adiga isaga iyada annaga laakiin
        ama haddii markii sida maxaa sidee xagee hadda maanta berri shalay dad dadka qof nin
        naag caruur guri shaqo maalin wanaagsan fiican xun weyn yar badan mahadsanid haa maya
        fadlan walaal jira leh kala dhan waayo sababtoo rabaa doonayaa dalka kuu igu""",
    "sq": """të e në i dhe një për me që nuk është se më nga do u ka së si por ti unë ai ajo ne ju
        ata janë jam je ishte kam ke kanë kjo ky këtë këto atë shumë edhe po jo mund duhet çfarë
        pse ku kur kush sa nëse sepse ose pa tek mbi pas para vetëm gjithë gjitha asgjë diçka
        tani sot nesër dje këtu atje mirë keq im ime yt jote tij saj tyre mua ty mos ta ia
        njerëz njeri ditë kohë jetë punë shtëpi vajzë djalë dua di bëj bërë thotë qenë shko
        faleminderit përshëndetje kurrë gjithmonë ndonjë tjetër madh vërtet budalla çdo""",
    "sw": """na ya wa kwa ni za la katika kuwa cha hii mimi wewe yeye sisi wao si kama lakini au
        sana tu pia hapa sasa leo kesho jana nini gani wapi nani lini kwamba hiyo huyu huo hilo
        hizi yangu yako yake wangu wako wake yetu kila moja mtu watu mtoto watoto mama baba rafiki
        kazi siku mwaka nyumbani maisha kitu mambo habari asante tafadhali karibu pole ndiyo hapana
        sawa nzuri vizuri mbaya kubwa kuna hakuna ana nina una alikuwa kutoka baada kabla bila
        ili kwenye kufanya kwenda kusema nataka sijui najua nakupenda njoo acha bado mjinga""",
    "uz": """va bu bir men sen u biz siz ular uchun bilan ham emas yo'q bor edi lekin ammo juda
        nima nega qanday qayerda kim qachon mening sening uning menga senga meni seni shu o'sha
        har hamma hech ko'p oz yaxshi yomon katta kichik yangi bugun ertaga kecha hozir keyin
        oldin yana faqat kerak mumkin bo'ladi bo'ldi bo'lgan bo'lsa qilish qildi qiladi deb
        haqida odam bola qiz uy ish kun yil vaqt hayot rahmat salom iltimos yoki agar chunki""",
    "yo": """ni ti àti ati o a mo ó wọ́n won sí si kò ko ṣe se ní tí pé pe fún fun láti lati náà
        naa yìí yii mi rẹ wa ẹ èmi emi ìwọ iwo àwọn awon jẹ́ je máa maa ń kan gbogbo nínú ninu
        pẹ̀lú pelu ṣùgbọ́n sugbon tàbí tabi nítorí nitori bí bi kí kini báwo bawo ọmọ omo ènìyàn
        eniyan ilé ile iṣẹ́ ọjọ́ ojo owó owo lọ lo wá fẹ́ mọ̀ dára daadaa jọ̀wọ́ jowo oṣé gan""",
}
INSULT_SLOTS = ("jerk", "jerkf", "bad")
_DEVANAGARI_SOUNDS = """
    क k ख kh ग g घ gh च ch छ ch ज j झ jh ञ n ट t ठ th ड d ढ dh ण n त t थ th द d ध dh न n प p फ f
    ब b भ bh म m य y र r ल l व v श sh ष sh स s ह h अ a आ A इ i ई I उ u ऊ U ऋ ri ए e ऐ ai ओ o औ au
    ऑ o ा A ि i ी I ु u ू U ृ ri े e ै ai ो o ौ au ॉ o ं N ँ N
"""
_SOUNDS = {
    ord(letter): sound for letter, sound in re.findall(r"(\S) (\S+)", _DEVANAGARI_SOUNDS)
} | dict.fromkeys(map(ord, "़्"), "")


def main() -> None:
    write(count())


def count() -> dict[str, Shares]:
    """Each language's words, commonest first, with their shares of its text."""
    tables = (CORPORA / f"tables/{name}.csv.gz" for name in TABLES.split())
    rows = pd.concat(pd.read_csv(table, keep_default_na=False) for table in tables)
    posts = rows.groupby("lang").text.agg(list).to_dict() | {"en": list(english_posts().text)}
    languages = {}
    for profile in PROFILES:
        if profile in POOLS:
            continue
        if profile in SKETCHES:
            languages[profile] = _sketched(profile, languages)
            continue
        sources = [
            (0.6, _shares(_frequencies(profile))),
            (0.3, _shares(dict.fromkeys(posts.get(profile, ()), 1.0), discount=0.9)),
            (0.3 if profile == "hi-Latn" else 0.1, _shares(dict.fromkeys(_phrases(profile), 1.0))),
            (0.05, _shares({CHAT: 1.0} if profile == "en" else {})),
        ]
        words = _blend(sources)
        if profile != "en":
            words = _blend([(0.8, words), (0.2, _without_accents(words))])
        languages[profile] = words
    return languages


def _sketched(profile: str, languages: dict[str, Shares]) -> Shares:
    """By Zipf's law. The commonest words make about half of any text."""
    ranked = enumerate(SKETCHES[profile].split())
    own = _shares({word: 1 / (rank + 8) for rank, word in ranked})
    words = _blend([(0.8, own), (0.2, _without_accents(own))])
    relatives = RELATIVES.get(profile, "").split()
    kin = _blend([(1, languages[name]) for name in relatives])
    # The relatives' own commonest words are what tells the two apart, so they stay rare.
    kin = {word: min(share, 1e-4) for word, share in kin.items()}
    return _blend([(0.5, words), (0.5, kin)], whole=1)


def _frequencies(profile: str) -> Shares:
    if profile == "hi-Latn":
        spelt: Shares = defaultdict(float)
        for word, share in _frequencies("hi").items():
            for spelling in () if word.isascii() else _romanised(word):
                spelt[spelling] += share
        return spelt
    if profile == "th":
        return {}
    name = WORDFREQ_NAMES.get(profile, profile)
    words = wordfreq.get_frequency_dict(name, "large" if profile == "en" else "small")
    common = list(words.items())[: 2 * _listed(profile) or 30_000]
    # wordfreq folds case, which loses Greek's final sigma.
    return {re.sub("σ$", "ς", word): share for word, share in common}


def _romanised(word: str) -> list[str]:
    """The usual ways to type a Hindi word in Latin letters."""
    word = re.sub("([क-ह]़?)(?![़ा-्])", r"\1ə", word.replace("ज़", "z"))
    sounds = re.sub("(?<=..)ə$", "", word.translate(_SOUNDS))
    # The inherent vowel is silent between two spoken syllables, counting from the word's end.
    vowel, consonant = "[aeiouəAIU]", "h?[b-df-hj-np-tv-z]"
    backwards = re.sub(f"({vowel}{consonant})ə(?={consonant}N?{vowel})", r"\1", sounds[::-1])
    sounds = backwards[::-1].replace("ə", "a")
    long = re.sub("A(?!$)", "aa", re.sub("I(?!N?$)", "ee", sounds)).replace("U", "oo")
    short = sounds.removesuffix("N").replace("v", "w")
    return [form.lower() for form in (sounds, long, short) if form.isascii()]


def _phrases(profile: str) -> Iterable[str]:
    for section in (section for file in _phrase_files(profile) for section in file.values()):
        for lines in section.values():
            yield from re.sub(r"\{\w+\}|[|()]", " ", lines).splitlines()


def _phrase_files(profile: str) -> list[dict[str, dict[str, str]]]:
    if profile == "id-MY" or profile not in JUDGED.split():
        return []
    files = [PHRASES / f"{profile}.toml", *PHRASES.glob(f"{profile}-comments.toml")]
    return [tomllib.loads(file.read_text("utf-8")) for file in files]


def _insults(languages: dict[str, Shares]) -> list[str]:
    """The words of foreign insults that English has no use for."""
    insults = []
    for profile in JUDGED.split()[1:]:
        slots = [file.get("slots", {}) for file in _phrase_files(profile)]
        entries = ",".join(own.get(name, "") for own in slots for name in INSULT_SLOTS).split(",")
        for word in clean(entries, Cleaning()).spell():
            english, own = languages["en"].get(word, 0), languages[profile].get(word, 0)
            if len(word) > 3 and english < min(1e-6, own / 30):
                insults.append(word)
    return insults


def _shares(texts: Mapping[str, float], discount: float = 0.0) -> Shares:
    """The words as the cleaner reads them. A discount keeps a word seen once rare."""
    words = clean(list(texts), Cleaning())
    weights = np.repeat(list(texts.values()), np.diff(words.first))[words.spoken]
    spellings = words.spell(np.flatnonzero(words.spoken))
    counts = pd.Series(weights, spellings, float).groupby(level=0).sum()
    return ((counts - discount) / counts.sum()).to_dict()


def _without_accents(words: Shares) -> Shares:
    plain: Shares = defaultdict(float)
    for word, share in words.items():
        plain[anyascii(word).lower() if all(map(is_latin, word)) else word] += share
    return plain


def _blend(sources: list[tuple[float, Shares]], whole: float = 0) -> Shares:
    """A weighted mean. Unless the weights' `whole` is given, an empty source has no say."""
    total = whole or sum(weight for weight, words in sources if words)
    blend: Shares = defaultdict(float)
    for weight, words in sources:
        for word, share in words.items():
            blend[word] += share * weight / total
    return dict(sorted(blend.items(), key=lambda item: (-item[1], item[0])))


def _listed(profile: str) -> int:
    if profile in UNSPACED:
        return 0
    if profile == "en":
        return LISTED_IN_ENGLISH
    return LISTED_IF_JUDGED if profile in JUDGED.split() else LISTED_OTHERWISE


def write(languages: dict[str, Shares]) -> None:
    spellings = {profile: _own_words(profile, languages)[:40_000] for profile in languages}
    for profile, members in POOLS.items():
        spellings[profile] = [word for name in members.split() for word in spellings[name][:5000]]
    for profile in SKETCHES:  # too few words to show how the language is spelt
        pool = spellings["und-Latn" if is_latin(spellings[profile][0][0]) else "und-Cyrl"]
        rest = spellings[profile][:5000] if profile in RELATIVES else pool[::20]
        spellings[profile] = 10 * list(_shares({SKETCHES[profile]: 1})) + rest
    np.savez_compressed(MODEL_FILE, **_word_arrays(languages), **_gram_arrays(spellings))
    print(f"{MODEL_FILE.name}: {MODEL_FILE.stat().st_size / 1e6:.2f} MB")


def _own_words(profile: str, languages: dict[str, Shares]) -> list[str]:
    """Without the English that every language's texts quote."""
    english = languages["en"]
    return [
        word
        for word, share in languages[profile].items()
        if profile == "en" or share > english.get(word, 0)
    ]


def _word_arrays(languages: dict[str, Shares]) -> dict[str, NDArray[np.generic]]:
    lists = []
    unlisted, rarest = np.zeros((2, len(PROFILES)), np.float32)
    for profile, cost in POOL_COSTS.items():
        unlisted[PROFILES.index(profile)] = cost
    for profile, shares in languages.items():
        if not (size := _listed(profile)):
            continue
        column, words = PROFILES.index(profile), _own_words(profile, languages)[:size]
        costs = -np.log([shares[word] for word in words])
        rarest[column] = max(costs[-1], 9)
        unlisted[column] = -np.log(max(0.04, 1 - np.exp(-costs).sum()))
        prints, latin = fingerprints(word_keys(words)), [is_latin(max(word)) for word in words]
        lists.append(
            pd.DataFrame({"word": prints, "profile": column, "cost": costs, "latin": latin})
        )
    rows = pd.concat(lists).drop_duplicates(["word", "profile"]).sort_values(["word", "profile"])
    listings = rows.groupby("word").size()
    english, foreign = (
        part.groupby("word").cost.min().reindex(listings.index)
        for part in (rows[rows.profile == ENGLISH], rows[rows.profile != ENGLISH])
    )
    leanings = (english - foreign).mask(foreign.isna(), -3).fillna(STRAY).clip(-3, STRAY)
    leanings[(leanings == -3) & (english < 10)] = ONLY_ENGLISH
    leanings[~rows.groupby("word").latin.all() & english.isna()] = 2 * STRAY  # never plain English
    leanings[leanings.index.isin(fingerprints(word_keys(_insults(languages))))] = FOREIGN_INSULT
    gaps = np.diff(listings.index, prepend=np.uint64(0)).astype("<u4")
    return {
        "gap_bytes": gaps.view(np.uint8).reshape(-1, 4).T.copy(),  # like bytes compress together
        "listings": listings.to_numpy(np.uint8),
        "leanings": leanings.round().to_numpy(np.int8),
        "profiles": rows.profile.to_numpy(np.uint8),
        "costs": (rows.cost / STEP).round().to_numpy(np.uint8),
        "unlisted": unlisted,
        "rarest": rarest,
    }


def _gram_arrays(spellings: dict[str, list[str]]) -> dict[str, NDArray[np.generic]]:
    counts = [_gram_counts(spellings[profile]) for profile in PROFILES]
    kept = [
        order.nlargest(size).index
        for orders in counts
        for order, size in zip(orders, KEPT_GRAMS, strict=True)
    ]
    grams = np.unique(np.concatenate(kept))
    letters = grams[grams >> LETTER_BITS == 0]
    blocks = np.unique(letters[letters > 0x3000] >> BLOCK_BITS)
    last_letters = grams & (1 << LETTER_BITS) - 1
    alphabetic = [code < 0x1F00 and category(chr(code)) in ("Ll", "Lo") for code in last_letters]
    columns = []
    for profile, orders in zip(PROFILES, counts, strict=True):
        chances = np.concatenate([_chances(grams, orders), _block_chances(blocks, orders[0])])
        if profile in POOLS:  # a letter that no known language uses is a sign of an unknown one
            common = orders[0].index[orders[0] > 100]
            odd = np.flatnonzero(alphabetic & ~np.isin(last_letters, common))
            chances[odd] = np.maximum(chances[odd], np.exp(-6))
        never_seen = 4 if profile == "und-Latn" else 14
        columns.append(np.append(np.minimum(-np.log(chances), 14), never_seen))
    order = np.argsort(keys := np.concatenate([grams, blocks | BLOCK]))
    costs = np.round(np.array(columns)[:, [*order, -1]] / STEP).astype(np.uint8)
    return {"grams": np.diff(keys[order], prepend=0), "gram_costs": np.ascontiguousarray(costs)}


def _gram_counts(words: list[str]) -> list[pd.Series]:
    """How often each letter, pair and triple occurs."""
    codes = code_points("".join(f"  {word} " for word in words)).astype(np.int64)
    pairs = codes[1:-1] << LETTER_BITS | codes[2:]
    triples = codes[:-2] << 2 * LETTER_BITS | pairs
    inside = pairs != EDGE << LETTER_BITS | EDGE
    return [pd.Series(grams[inside]).value_counts() for grams in (codes[2:], pairs, triples)]


def _chances(grams: Indices, orders: list[pd.Series]) -> NDArray[np.float64]:
    """Of each n-gram's last letter after its others, with Witten-Bell smoothing."""
    chances = _block_chances((grams & (1 << LETTER_BITS) - 1) >> BLOCK_BITS, orders[0])
    for length, counts in enumerate(orders, 1):
        ends = grams & (1 << length * LETTER_BITS) - 1
        contexts = counts.groupby(counts.index.to_numpy() >> LETTER_BITS).agg(["sum", "size"])
        seen, kinds = contexts.reindex(ends >> LETTER_BITS, fill_value=0).to_numpy().T
        hits, spare = counts.reindex(ends, fill_value=0).to_numpy(), 3 * kinds + 1
        long_enough = grams >> (length - 1) * LETTER_BITS > 0
        chances = np.where(long_enough, (hits + spare * chances) / (seen + spare), chances)
    return chances


def _block_chances(blocks: Indices, letters: pd.Series) -> NDArray[np.float64]:
    shares = letters.groupby(letters.index.to_numpy() >> BLOCK_BITS).sum() / letters.sum()
    return (shares.reindex(blocks, fill_value=0).to_numpy() + 1e-6) / 2**BLOCK_BITS


if __name__ == "__main__":
    main()
