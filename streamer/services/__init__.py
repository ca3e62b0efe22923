"""The processes that the demo and replays start on loopback."""
