# FORWARD
from upstander.text.words.cleaner import reader_for as reader_for
from upstander.text.words.reader import LINK_MARK as LINK_MARK
from upstander.text.words.reader import MENTION_MARK as MENTION_MARK
