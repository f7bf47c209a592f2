"""A zip of CSV files, one for each table."""
