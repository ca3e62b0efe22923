"""Flags, audits, incidents and verdicts, indexed in SQL, and the queue that reviewers share."""
