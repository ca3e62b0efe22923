"""Published models in Redis, and loading the one that a user names."""
