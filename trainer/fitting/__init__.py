"""From a recipe and training rows to a model with thresholds."""
