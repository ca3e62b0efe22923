"""Incidents on the live stream: their state in Redis, forgetting people, and the flooding agent."""
