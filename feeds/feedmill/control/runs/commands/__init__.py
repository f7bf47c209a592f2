"""Start a run, and act on it."""
