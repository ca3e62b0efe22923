"""Replaying a file's posts through Kafka, a worker and a monitor."""
