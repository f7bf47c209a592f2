"""What XML, JSON and Parquet share: nested records, and the tables that are made of them."""
