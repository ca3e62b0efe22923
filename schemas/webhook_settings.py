# FORWARD
from upstander.schemas.connection_settings import EVERY_CLASS as EVERY_CLASS
from upstander.schemas.connection_settings import Format as Format
from upstander.schemas.connection_settings import Webhook as Webhook
from upstander.schemas.connection_settings import WebhookSettings as WebhookSettings
