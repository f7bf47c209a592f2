"""The saved plan: what a run will write."""
