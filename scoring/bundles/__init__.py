"""A model as data: its card and arrays, and the checks on them."""
