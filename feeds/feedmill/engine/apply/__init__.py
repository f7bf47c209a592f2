"""Apply a plan, and tell what became of each record."""
