"""Checks and holds that span inventory records."""
