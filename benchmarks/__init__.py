"""Feedmill beside the scripts and tools that people would use instead."""
