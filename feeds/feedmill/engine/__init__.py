"""Check, plan and apply."""
