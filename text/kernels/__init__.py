"""What the compiled loops share: their decorators, their arrays and hashed keys."""
