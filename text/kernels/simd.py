# FORWARD
from upstander.text.kernels.arrays import AHEAD as AHEAD
from upstander.text.kernels.arrays import add_scaled as add_scaled
from upstander.text.kernels.arrays import aligned_zeros as aligned_zeros
from upstander.text.kernels.arrays import dot as dot
from upstander.text.kernels.arrays import padded as padded
from upstander.text.kernels.arrays import prefetch as prefetch
