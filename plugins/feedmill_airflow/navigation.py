"""The console's entry in Airflow's navigation."""

from urllib.parse import urlsplit

from airflow.configuration import conf
from airflow.plugins_manager import AirflowPlugin

CONSOLE = urlsplit(conf.get("api", "base_url", fallback="")).path.rstrip("/") + "/v1/console"


class ConsolePlugin(AirflowPlugin):
    name = "feedmill_console"
    external_views = [  # noqa: RUF012
        {
            "name": "Feedmill",
            "href": CONSOLE,
            "icon": f"{CONSOLE}/logo.svg",
            "destination": "nav",
            "nav_top_level": True,
            "url_route": "feedmill",
        }
    ]
