# FORWARD
from upstander.scoring.results import Judgement as Judgement
