"""Batches and jobs: their definitions, parameters and policies."""
