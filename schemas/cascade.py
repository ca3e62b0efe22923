# FORWARD
from upstander.schemas.card import CascadeCard as CascadeCard
from upstander.schemas.card import EncoderCard as EncoderCard
from upstander.schemas.card import Exit as Exit
from upstander.schemas.card import MOST_PIECES as MOST_PIECES
