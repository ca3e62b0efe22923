"""The worker: posts in; flags, audits and dead letters out."""
