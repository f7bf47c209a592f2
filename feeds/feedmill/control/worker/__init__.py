"""What runs inside Airflow tasks."""
