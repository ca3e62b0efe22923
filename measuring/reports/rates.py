# FORWARD
from upstander.measuring.transparency_reports import FIGURES as FIGURES
from upstander.measuring.transparency_reports import USEFUL_WIDTH as USEFUL_WIDTH
from upstander.measuring.transparency_reports import Rates as Rates
from upstander.measuring.transparency_reports import rates_of as rates_of
