# FORWARD
from upstander.schemas.messages import DeadLetter as DeadLetter
from upstander.schemas.messages import Reason as Reason
