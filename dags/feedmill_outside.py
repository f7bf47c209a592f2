"""The Airflow DAG that follows jobs on outside engines."""

from feedmill.control.transfers.remote import OUTSIDE
from feedmill_airflow.dags import feed_dag

dag = feed_dag(OUTSIDE)
