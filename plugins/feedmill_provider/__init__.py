"""An Airflow provider for running Feedmill's jobs from any Airflow. It reaches Feedmill only through /v1."""

from typing import Any


def get_provider_info() -> dict[str, Any]:
    def modules(name: str) -> list[dict[str, Any]]:
        return [{"integration-name": "Feedmill", "python-modules": [f"{__name__}.{name}"]}]

    return {
        "package-name": "feedmill-client",
        "name": "Feedmill",
        "description": "Runs Feedmill's jobs, and waits for them.",
        "hooks": modules("hooks"),
        "operators": modules("operators"),
        "triggers": modules("triggers"),
        "connection-types": [
            {
                "connection-type": "feedmill",
                "hook-class-name": f"{__name__}.hooks.FeedmillHook",
                "hook-name": "Feedmill",
                "ui-field-behaviour": {
                    "hidden-fields": ["schema", "port", "extra"],
                    "relabeling": {"host": "URL", "login": "Tenant", "password": "API key"},
                    "placeholders": {"host": "https://feedmill.example.com", "login": "By default the key's"},
                },
            }
        ],
    }


def get_full_package_provider_info() -> dict[str, Any]:
    """Airflow refuses a provider whose `package-name` is not that of the distribution that declares it."""
    return get_provider_info() | {"package-name": "feedmill"}
