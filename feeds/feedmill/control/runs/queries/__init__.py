"""Read runs and their plans."""
