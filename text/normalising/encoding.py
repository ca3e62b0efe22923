# FORWARD
from upstander.text.kernels.arrays import as_codes as as_codes
from upstander.text.kernels.arrays import bounds_of as bounds_of
from upstander.text.kernels.arrays import code_points as code_points
