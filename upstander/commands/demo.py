# FORWARD
from upstander.commands.simulation import SAMPLE as SAMPLE
