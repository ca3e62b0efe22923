# FORWARD
from upstander.scoring.policy.matcher import index_of as index_of
from upstander.scoring.policy.matcher import warm_up_matching as warm_up_matching
