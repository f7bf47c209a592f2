"""Outside hosts and services, reached through the connections that operators grant."""
