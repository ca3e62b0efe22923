# FORWARD
from upstander.text.disguises.dictionary import LONGEST_WORD as LONGEST_WORD
