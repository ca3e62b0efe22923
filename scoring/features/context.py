# FORWARD
from upstander.scoring.features.terms import AIM_REACH as AIM_REACH
from upstander.scoring.features.terms import AIMED_AT_READER as AIMED_AT_READER
from upstander.scoring.features.terms import CONTEXTS as CONTEXTS
from upstander.scoring.features.terms import NEGATED as NEGATED
from upstander.scoring.features.terms import NEGATION as NEGATION
from upstander.scoring.features.terms import NEGATION_REACH as NEGATION_REACH
from upstander.scoring.features.terms import NOBODY as NOBODY
from upstander.scoring.features.terms import OTHERS as OTHERS
from upstander.scoring.features.terms import READER as READER
from upstander.scoring.features.terms import ROLES as ROLES
from upstander.scoring.features.terms import THING as THING
from upstander.scoring.features.terms import TURN as TURN
from upstander.scoring.features.terms import WRITER as WRITER
from upstander.scoring.features.terms import contexts_of as contexts_of
from upstander.scoring.features.terms import describe as describe
