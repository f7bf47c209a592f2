"""Excel 2003 XML workbooks, which many systems write under the name .xls."""
