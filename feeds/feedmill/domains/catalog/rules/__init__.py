"""Checks and holds that span catalog records."""
