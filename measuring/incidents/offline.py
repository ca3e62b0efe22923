# FORWARD
from upstander.measuring.incidents.tracker import IncidentFinder as IncidentFinder
