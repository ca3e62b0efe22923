# FORWARD
from upstander.commands.stream import webhooks as webhooks
