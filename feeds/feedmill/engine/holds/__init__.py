"""Reasons for a plan to wait for approval."""
