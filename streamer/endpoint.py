# FORWARD
from upstander.streamer.health import Health as Health
from upstander.streamer.health import serve_endpoint as serve_endpoint
