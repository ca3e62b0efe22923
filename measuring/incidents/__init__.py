"""From posts to incidents: the same pure rules for the monitor and for a file."""
