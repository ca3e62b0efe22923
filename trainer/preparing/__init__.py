"""From a file to a dataset that has passed the checks before training."""
