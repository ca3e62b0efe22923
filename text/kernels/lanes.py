# FORWARD
from upstander.text.kernels.arrays import LANES as LANES
