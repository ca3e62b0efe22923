# FORWARD
from upstander.schemas.settings import DAY as DAY
from upstander.schemas.settings import HOUR as HOUR
from upstander.schemas.settings import IncidentSettings as IncidentSettings
