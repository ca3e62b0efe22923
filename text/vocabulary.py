"""Short word lists that tell a disguised sentence from names and code.

Models depend on them, so they change only with the cleaning's version.
"""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


SECOND_PERSON = _words("you your youre you're yours yourself urself")
# These are seldom a part of a name by chance, unlike "a", "in" or "is".
DISTINCT_FUNCTION_WORDS = SECOND_PERSON | _words("""
    the this that these those they them their she are was were will would should what such and
    not dont don't off out all him her with have just nobody everyone gonna
""")
FUNCTION_WORDS = DISTINCT_FUNCTION_WORDS | _words(
    "a an i im i'm u ur he his we me my it its is am be do go to of in on at up so for ya"
)
ANY_FUNCTION_WORDS = FUNCTION_WORDS | _words("""
    eres un una te tu tú que el los las es y voy de você voce é um uma vai seu sua não
    je une est suis vais le les et du bist ein eine ich dich ist und der das sei sono ti che il
    sen seni bir bu ben ты тебя я вы не это и انت أنت يا من في तू तुम है हो 너 넌 你 我
""")
# Lines of chat that stand alone.
REPLIES = _words("yes no ok okay yeah yep nope lol haha hi hey hello thanks bye sorry gg wp what")
# These are too short or too rare to look for, except in a post that has no spaces.
CHAT_WORDS = _words("u ur afk ez gg wp pls plz lol omg wtf")
MISSPELT_RUDE_WORDS = _words(
    "fck fckin fcking fk fkin fking fkn fucken fuk fuken fukin fuking gtfo kys"
)
PLAINLY_RUDE_WORDS = _words("""
    asshole assholes bastard bastards bitch bitches brainless bullshit cunts dickhead disgusting
    dumbass faggot faggots fags fuck fucked fucker fuckers fuckin fucking fucks idiot idiots
    imbecile loser losers morons motherfucker nigga niggas nigger niggers noob noobs pathetic pussy
    retard retarded retards shitty sluts stfu wanker whore whores worthless
""")
# The rest also turn up in names, code and harmless compounds.
RUDE_WORDS = PLAINLY_RUDE_WORDS | _words("""
    ass clown cock coward crap creep cunt damn dick die dumb dyke fag fat filthy fool freak
    garbage gay hate hoe jerk kill moron murder pig piss prick rape scum shit shoot shut skank slut
    stab stupid suck sucks trash twat ugly useless vermin
""")
