"""Linked objects, created in outside services."""
