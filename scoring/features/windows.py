# FORWARD
from upstander.scoring.features.weighting import Windows as Windows
from upstander.scoring.features.weighting import highest as highest
from upstander.scoring.features.weighting import windows_of as windows_of
