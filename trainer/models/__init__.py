"""The models that a recipe can name, and how each becomes the head of a bundle."""
