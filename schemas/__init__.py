"""The contracts that the other packages share: messages, settings, the model card, errors."""
