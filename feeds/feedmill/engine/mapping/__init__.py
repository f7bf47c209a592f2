"""From a merchant's own columns to linked records, as a profile declares."""
