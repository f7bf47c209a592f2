"""OpenDocument spreadsheets, as LibreOffice saves them."""
