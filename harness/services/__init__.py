"""Real Kafka and Redis on loopback, as child processes or in containers."""
