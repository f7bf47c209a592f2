"""GDPR export and erasure."""
