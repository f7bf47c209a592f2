"""Field types, entities and errors."""
