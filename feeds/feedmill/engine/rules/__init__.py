"""Checks that span records."""
