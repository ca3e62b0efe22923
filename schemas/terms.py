# FORWARD
from upstander.schemas.card import BlockCard as BlockCard
from upstander.schemas.card import LONGEST_NGRAM as LONGEST_NGRAM
from upstander.schemas.card import MOST_TERMS as MOST_TERMS
from upstander.schemas.card import Terms as Terms
from upstander.schemas.card import Weighting as Weighting
