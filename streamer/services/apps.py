# FORWARD
from upstander.streamer.processes import AppProcess as AppProcess
from upstander.streamer.processes import environment as environment
