"""Reading related tables, and inferring their keys, row times and column kinds."""
