# FORWARD
from upstander.schemas.messages import MAX_LISTED as MAX_LISTED
from upstander.schemas.messages import Incident as Incident
from upstander.schemas.messages import IncidentKind as IncidentKind
from upstander.schemas.messages import Severity as Severity
