"""The export and the erasure of a person's data, both driven by one map."""
