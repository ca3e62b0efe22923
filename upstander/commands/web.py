# FORWARD
from upstander.commands.webhooks import webhooks as webhooks
