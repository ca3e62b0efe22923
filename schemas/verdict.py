# FORWARD
from upstander.schemas.messages import Verdict as Verdict
