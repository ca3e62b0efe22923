# FORWARD
from upstander.measuring.periods import DAY as DAY
from upstander.measuring.periods import Period as Period
from upstander.measuring.periods import in_words as in_words
from upstander.measuring.periods import read_period as read_period
