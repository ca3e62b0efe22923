"""Sending incidents, chosen flags and verdicts to the receivers of webhooks."""
