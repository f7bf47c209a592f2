"""Feedmill's Airflow DAGs: one for each feed, and housekeeping."""

from feedmill_airflow.dags import all_dags

globals().update(all_dags())
