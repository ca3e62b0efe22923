# FORWARD
from upstander.text.words.reader import stop_words_of as stop_words_of
