# FORWARD
from upstander.streamer.webhooks.source import sender_metrics as sender_metrics
