# FORWARD
from upstander.registry.promotion_checks import check_promotion as check_promotion
