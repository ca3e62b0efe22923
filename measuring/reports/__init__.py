"""Error rates for a period of days: reading its dates, its figures, and their files."""
