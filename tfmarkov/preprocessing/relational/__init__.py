"""From a database to a graph of examples: targets, the split by time, and point-in-time aggregates."""
