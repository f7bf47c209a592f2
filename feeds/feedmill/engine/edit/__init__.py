"""Bulk edits: imports whose rows come from a filter and formulas."""
