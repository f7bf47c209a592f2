"""What users define: batches, jobs, profiles and object types."""
