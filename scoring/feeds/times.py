# FORWARD
from upstander.scoring.feeds.parts import DAY_AND_MONTH as DAY_AND_MONTH
from upstander.scoring.feeds.parts import read_time as read_time
