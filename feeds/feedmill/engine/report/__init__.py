"""Counts, changes and errors, as people read them."""
