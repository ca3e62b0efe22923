# FORWARD
from upstander.streamer.webhooks.sender import sending_webhooks as sending_webhooks
