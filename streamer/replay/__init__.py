"""Sending history through the stream."""
