# FORWARD
from upstander.commands.web import webhooks as webhooks
