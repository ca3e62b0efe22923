# FORWARD
from upstander.schemas.card import CategoryColumn as CategoryColumn
from upstander.schemas.card import Column as Column
from upstander.schemas.card import NumberColumn as NumberColumn
