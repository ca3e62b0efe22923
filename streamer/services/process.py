# FORWARD
from upstander.streamer.processes import LOOPBACK as LOOPBACK
from upstander.streamer.processes import Process as Process
from upstander.streamer.processes import free_port as free_port
from upstander.streamer.processes import start_until as start_until
