"""Labelled rows in memory, and the ways to split them."""
