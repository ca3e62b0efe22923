# FORWARD
from upstander.scoring.policy.parser import MOST_BYTES as MOST_BYTES
from upstander.scoring.policy.parser import parse_policy as parse_policy
from upstander.scoring.policy.parser import read_policy as read_policy
