# FORWARD
from upstander.text.words import Words as Words
from upstander.text.words import clean as clean
from upstander.text.words import split_words as split_words
