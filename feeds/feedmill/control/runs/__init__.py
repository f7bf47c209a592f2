"""A run from its start to its end, and what a person can do to it."""
