# FORWARD
from upstander.cases.queue import hold as hold
from upstander.cases.queue import holder as holder
from upstander.cases.queue import require_free as require_free
from upstander.cases.queue import seen_audits as seen_audits
from upstander.cases.queue import visible_case as visible_case
