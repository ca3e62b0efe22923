"""The commands, by topic. Each imports its heavy libraries only when it runs."""
