"""Large files: staged by key range, planned a range at a time, and judged as a whole."""
