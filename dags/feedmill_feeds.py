"""Feedmill's Airflow DAGs: one for each feed, housekeeping, and the search index."""

from feedmill_airflow.dags import all_dags

globals().update(all_dags())
