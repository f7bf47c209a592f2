"""How runs have gone: for a job, for a tenant, and for Prometheus."""
