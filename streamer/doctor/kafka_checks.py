# FORWARD
from upstander.streamer.checks import kafka_checks as kafka_checks
