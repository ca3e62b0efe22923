# FORWARD
from upstander.registry.promotion_checks import Finding as Finding
