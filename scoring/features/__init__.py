"""Cleaned words and extra columns, as the inputs of a model."""
