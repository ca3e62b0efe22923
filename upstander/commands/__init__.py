"""The commands, by topic. `cli.py` imports only the module of the command that is run."""
