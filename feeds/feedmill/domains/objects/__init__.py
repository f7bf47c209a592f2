"""The import of linked objects into outside services."""
