"""Builds the second stage, a fine-tuned multilingual transformer."""
