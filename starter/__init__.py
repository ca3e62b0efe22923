"""Builds the starter model: `python -m starter`. Not part of the installed package."""
