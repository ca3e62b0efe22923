"""What the compiled loops share: their decorator, hashed keys and vector arithmetic."""
