# FORWARD
from upstander.measuring.bands import UNMATCHED as UNMATCHED
from upstander.measuring.bands import BandKey as BandKey
from upstander.measuring.bands import CaseRecord as CaseRecord
from upstander.measuring.bands import DecisionRecord as DecisionRecord
from upstander.measuring.bands import band_sums_of as band_sums_of
