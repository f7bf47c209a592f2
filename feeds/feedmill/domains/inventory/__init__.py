"""Locations, stock positions and movements."""
