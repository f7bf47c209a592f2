"""The feedmill command."""
