# FORWARD
from upstander.schemas.card import Cleaning as Cleaning
from upstander.schemas.card import Language as Language
from upstander.schemas.card import NEWEST_CLEANING as NEWEST_CLEANING
