"""Each night: import prices from a file, wait for any approval, and report the counts.

It needs the connection `feedmill_default`, and a catalog that has these SKUs, as the sample shop does.
"""

from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from airflow.sdk import dag, task

from feedmill_provider.hooks import FeedmillHook
from feedmill_provider.operators import FeedmillRunJobOperator


@dag(schedule="0 3 * * *", catchup=False, is_paused_upon_creation=True, default_args={"retries": 2})
def nightly_prices():
    @task
    def upload_prices() -> str:
        """Your own extract goes here. A job that fetches its file needs no such task."""
        with TemporaryDirectory() as folder, FeedmillHook().get_conn() as client:
            file = Path(folder, "prices.csv")
            file.write_text("skuId,currency,amount\nTEE-MOSS-M,EUR,24.90\n")
            return client.upload(file)["fileUrl"]

    import_prices = FeedmillRunJobOperator(
        task_id="import_prices",
        batch_id="pim-price-import",
        job_id="pim-price-import",
        parameters={"fileUrl": upload_prices()},
        execution_timeout=timedelta(hours=8),
        deferrable=True,
    )

    @task
    def report(run: dict) -> None:
        print(f"{run['created']} prices are new, {run['updated']} changed, {run['failedRecords']} rejected")

    report(import_prices.output)


nightly_prices()
