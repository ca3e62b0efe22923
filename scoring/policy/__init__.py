"""A policy: reading its file, finding its terms in posts, and applying it to a model."""
