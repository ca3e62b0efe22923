# FORWARD
from upstander.cases.history import Change as Change
from upstander.cases.history import recent_changes as recent_changes
from upstander.cases.history import record_change as record_change
