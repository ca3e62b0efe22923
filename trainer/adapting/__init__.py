"""Teaching a base model from labelled rows, and keeping what the rows say nothing of."""
