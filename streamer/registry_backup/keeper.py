# FORWARD
from upstander.streamer.backup import RegistryKeeper as RegistryKeeper
