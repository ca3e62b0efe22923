"""The error rates and their reports, and a lead's tools, such as search and the policy."""
