"""Default ports that `--help` shows. They are apart from the settings, which are slow to load."""

CONSOLE_PORT = 8080
