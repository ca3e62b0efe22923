# FORWARD
from upstander.views.decisions import incident_summary as incident_summary
