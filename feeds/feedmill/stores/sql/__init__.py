"""Entities in MySQL or MariaDB."""
