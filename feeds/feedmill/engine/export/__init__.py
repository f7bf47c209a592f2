"""Write stored records, or an empty template, as a file."""
