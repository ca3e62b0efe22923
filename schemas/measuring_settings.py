# FORWARD
from upstander.schemas.settings import LOWEST_AUDIT_RATE as LOWEST_AUDIT_RATE
