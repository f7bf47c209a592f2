"""Each module here has a `router`, and is listed in `app.py`."""
