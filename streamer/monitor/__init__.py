"""The monitor: it joins flags and audits with verdicts in Redis, and publishes the error rates."""
