"""From a dataset to a model's inputs: terms, columns, augmentation and balancing."""
