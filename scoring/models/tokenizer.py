# FORWARD
from upstander.scoring.models.encoder import SPECIAL_PIECES as SPECIAL_PIECES
from upstander.scoring.models.encoder import Tokenizer as Tokenizer
