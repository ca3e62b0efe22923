"""The contracts that the other packages share: messages, settings, classes and the model card."""
