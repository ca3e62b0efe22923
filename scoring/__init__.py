"""From posts to decisions: feeds, features, models, bundles and the policy."""
