# FORWARD
from upstander.scoring.policy.parser import MOST_COMMUNITIES as MOST_COMMUNITIES
from upstander.scoring.policy.parser import MOST_TERMS as MOST_TERMS
