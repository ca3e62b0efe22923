# FORWARD
from upstander.text.disguises.dictionary import ENGLISH_WORDS as ENGLISH_WORDS
