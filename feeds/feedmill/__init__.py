"""Feedmill: checked, previewed and undoable commerce feeds."""
