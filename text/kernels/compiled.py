# FORWARD
from upstander.text.kernels.arrays import Codes as Codes
from upstander.text.kernels.arrays import Flags as Flags
from upstander.text.kernels.arrays import Floats as Floats
from upstander.text.kernels.arrays import Indices as Indices
from upstander.text.kernels.arrays import Keys as Keys
from upstander.text.kernels.arrays import Kinds as Kinds
from upstander.text.kernels.loops import between as between
from upstander.text.kernels.loops import compiled as compiled
from upstander.text.kernels.loops import inlined as inlined
from upstander.text.kernels.loops import is_compiling as is_compiling
from upstander.text.kernels.loops import uncompiled as uncompiled
