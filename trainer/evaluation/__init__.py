"""Measuring a model's decisions against true labels."""
