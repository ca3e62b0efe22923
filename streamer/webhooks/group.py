# FORWARD
from upstander.streamer.webhooks.sender import has_sender as has_sender
