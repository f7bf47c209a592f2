"""Reads and writes files. Each format has a folder, and `registry.py` lists the readable ones."""
