# FORWARD
from upstander.scoring.bundles.layout import LARGEST_LEVEL as LARGEST_LEVEL
from upstander.scoring.bundles.layout import PIECES as PIECES
from upstander.scoring.bundles.layout import PREFIX as PREFIX
from upstander.scoring.bundles.layout import encoder_arrays as encoder_arrays
