# FORWARD
from upstander.scoring.features.blocks import FEWEST_POSTS as FEWEST_POSTS
from upstander.scoring.features.blocks import TermCounts as TermCounts
from upstander.scoring.features.blocks import count_terms as count_terms
