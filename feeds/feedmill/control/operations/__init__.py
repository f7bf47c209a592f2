"""Keep the platform running: reconciling, housekeeping, migration and health."""
