# FORWARD
from upstander.text.words.batch import CLAUSE as CLAUSE
from upstander.text.words.batch import SENTENCE as SENTENCE
from upstander.text.words.batch import Words as Words
