"""Reads disguised words: look-alikes, leetspeak, and letters spaced out or run together."""
