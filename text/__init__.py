"""Text to words: normalising, cleaning, disguises and languages, for models and the policy."""
