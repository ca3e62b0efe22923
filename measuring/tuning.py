# FORWARD
from upstander.measuring.thresholds import Decide as Decide
from upstander.measuring.thresholds import Tuning as Tuning
from upstander.measuring.thresholds import TuningSample as TuningSample
from upstander.measuring.thresholds import match_classes as match_classes
from upstander.measuring.thresholds import tune as tune
