"""Field types: how each reads what people write, and writes it back."""
