# FORWARD
from upstander.cases.error_rates import MAX_AUDITS_READ as MAX_AUDITS_READ
from upstander.cases.error_rates import audits_scored_by as audits_scored_by
from upstander.cases.error_rates import compare_shadow as compare_shadow
from upstander.cases.error_rates import current_estimates as current_estimates
from upstander.cases.error_rates import current_window as current_window
from upstander.cases.error_rates import estimates_by as estimates_by
from upstander.cases.error_rates import refused_verdicts as refused_verdicts
from upstander.cases.error_rates import report_for as report_for
from upstander.cases.error_rates import sample_of_audits as sample_of_audits
