"""Figures about runs, for people and for Prometheus."""
