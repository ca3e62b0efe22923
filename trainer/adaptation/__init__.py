"""Adapts a base model to labelled rows, and keeps what the rows say nothing of."""
