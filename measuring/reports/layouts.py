# FORWARD
from upstander.measuring.transparency_reports import Layout as Layout
from upstander.measuring.transparency_reports import never_a_formula as never_a_formula
from upstander.measuring.transparency_reports import write_report as write_report
