"""The MongoDB connection, reading its documents as columns, and searching them."""
