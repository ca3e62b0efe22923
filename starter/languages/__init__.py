"""Builds the language identifier's model: `python -m starter.languages`."""
