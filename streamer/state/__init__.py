"""How the monitor and the flooding agent store their state in Redis. It holds no text."""
