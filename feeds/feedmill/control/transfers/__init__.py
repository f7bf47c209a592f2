"""Files that come in and go out: uploads, downloads and remote folders."""
