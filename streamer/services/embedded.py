# FORWARD
from upstander.streamer.replay.embedded import embedded_broker as embedded_broker
from upstander.streamer.replay.embedded import temporary_redis as temporary_redis
