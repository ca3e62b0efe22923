"""Flags bullying and abuse, and measures how often it is wrong."""
