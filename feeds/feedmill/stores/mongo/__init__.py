"""The MongoDB connection, and reading its documents as columns."""
