"""Check mapped records against each other and against the store."""
