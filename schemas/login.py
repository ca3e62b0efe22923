"""Who runs a command, for the records that say who did what."""

import getpass
import os
import socket
from contextlib import suppress


def user_and_host() -> str:
    user = str(os.getuid())  # all that a container's user may have
    with suppress(KeyError, OSError):
        user = getpass.getuser()
    return f"{user}@{socket.gethostname()}"
