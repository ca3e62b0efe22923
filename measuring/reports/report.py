# FORWARD
from upstander.measuring.bands import together as together
from upstander.measuring.transparency_reports import UNKNOWN_LANGUAGE as UNKNOWN_LANGUAGE
from upstander.measuring.transparency_reports import Report as Report
from upstander.measuring.transparency_reports import busiest_languages as busiest_languages
from upstander.measuring.transparency_reports import make_report as make_report
