# FORWARD
from upstander.schemas.classes import OTHER_ABUSE as OTHER_ABUSE
from upstander.schemas.classes import SELF_HARM as SELF_HARM
from upstander.schemas.classes import abuse_among as abuse_among
from upstander.schemas.classes import calls_for_help as calls_for_help
from upstander.schemas.classes import is_abuse as is_abuse
