"""The export formats of other shop systems, as built-in profiles."""
