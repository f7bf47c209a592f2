"""AWS clients from Airflow's connections. Only what calls AWS loads this module, which is slow to import."""

from typing import Any

from airflow.providers.amazon.aws.hooks.base_aws import AwsBaseHook


def client(connection_id: str, service: str, region: str | None, config: Any) -> Any:
    return AwsBaseHook(connection_id, client_type=service, region_name=region, config=config).get_conn()
