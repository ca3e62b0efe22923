"""The pages on which posts get their verdicts."""
