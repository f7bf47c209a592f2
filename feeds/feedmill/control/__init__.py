"""Batches, jobs, schedules, runs, uploads and events."""
