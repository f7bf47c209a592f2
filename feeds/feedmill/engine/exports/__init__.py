"""Exports: read each entity into the run's folder, choose among its records, and write one file."""
