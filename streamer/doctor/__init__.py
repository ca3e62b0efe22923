# FORWARD
from upstander.streamer.checks import run_checks as run_checks
