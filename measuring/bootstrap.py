# FORWARD
from upstander.measuring.figures import Figure as Figure
from upstander.measuring.figures import paired_interval as paired_interval
