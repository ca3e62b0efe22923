# FORWARD
from upstander.schemas.messages import MAX_TEXT_LENGTH as MAX_TEXT_LENGTH
from upstander.schemas.messages import Digest as Digest
from upstander.schemas.messages import DigestData as DigestData
from upstander.schemas.messages import Event as Event
from upstander.schemas.messages import EventType as EventType
from upstander.schemas.messages import FlaggedPost as FlaggedPost
