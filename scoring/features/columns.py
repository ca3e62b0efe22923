# FORWARD
from upstander.scoring.features.blocks import TRUTH as TRUTH
from upstander.scoring.features.blocks import as_category as as_category
from upstander.scoring.features.blocks import as_numbers as as_numbers
from upstander.scoring.features.blocks import column_matrix as column_matrix
