"""Products, SKUs, categories, attributes, prices and media."""
