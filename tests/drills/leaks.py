"""A search for a stack's secrets, tokens and signed links in its logs, its events and Airflow's tables."""

import re

import bson

from feedmill.control.operations.event_relay import relay
from feedmill.control.outbox import EVENTS

# A signature of ours or of S3, and a bearer token.
SIGNED = rb"token=[\w.-]{20}|X-Amz-Signature=|eyJ[\w-]{10,}\.eyJ"


def leaks(stack, *more):
    """The places that hold one of them, or one of these texts."""
    secrets = [*stack.home.recall("secrets").values(), stack.settings["AIRFLOW__CORE__FERNET_KEY"], *more]
    wanted = re.compile(b"|".join([SIGNED, *(re.escape(secret.encode()) for secret in secrets)]))
    home = stack.home.path
    # The database's own files, so that deleted rows count too.
    paths = [*home.glob("logs/*.log"), *home.glob("airflow/logs/**/*.log"), *home.glob("airflow/airflow.db*")]
    assert any(path.name.startswith("attempt=") for path in paths), "There is no task log to search"
    found = [str(path.relative_to(home)) for path in paths if wanted.search(path.read_bytes())]
    relay()
    return found + [event["type"] for event in EVENTS().find() if wanted.search(bson.encode(event))]
