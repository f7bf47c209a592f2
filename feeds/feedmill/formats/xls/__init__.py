"""Excel 97 to 2003 workbooks."""
