"""Results as tables, and as self-contained HTML pages, which need the `reports` extra."""
