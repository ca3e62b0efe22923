"""The checks before a promotion: what would be lost if a model took the live one's place."""
