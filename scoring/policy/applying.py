# FORWARD
from upstander.scoring.policy.applied import AppliedPolicy as AppliedPolicy
from upstander.scoring.policy.applied import Findings as Findings
