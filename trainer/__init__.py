"""From tables to bundles: reading, recipes, models, comparison and reports."""
