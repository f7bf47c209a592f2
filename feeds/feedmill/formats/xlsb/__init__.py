"""Excel binary workbooks."""
