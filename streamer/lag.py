# FORWARD
from upstander.streamer.health import Lag as Lag
