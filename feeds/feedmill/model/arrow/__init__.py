"""Helpers that work on whole Arrow columns."""
