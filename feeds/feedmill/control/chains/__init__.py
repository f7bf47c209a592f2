"""Jobs that start when another job completes, or when a sale starts or ends."""
