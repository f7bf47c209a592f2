"""`feedmill alerts`."""

from typing import Annotated

import typer

from feedmill.cli import output
from feedmill.cli.connection import connect
from feedmill.cli.jobs import changes
from feedmill.cli.options import Fields, Instance, Json, Limit, pairs
from feedmill.client import Resource, route

app = typer.Typer(name="alerts", help="Webhooks and emails about runs and schedules.", no_args_is_help=True)

Alert = Annotated[str, typer.Argument(metavar="ALERT")]
Events = Annotated[list[str] | None, typer.Option("--on", help="Such as failed or held. May be repeated.")]
To = Annotated[list[str] | None, typer.Option(help="An email address. May be repeated.")]


def _body(events: list[str] | None, to: list[str] | None, field: list[str] | None) -> Resource:
    return pairs(field, events=events or None, to=to or None)


@app.command()
def create(
    alert: Alert,
    connection: Annotated[str, typer.Argument(help="A webhook or mail server that an operator granted.")],
    events: Events = None,
    to: To = None,
    field: Fields = None,
    instance: Instance = None,
    as_json: Json = False,
) -> None:
    """Add an alert, by default for failed, held and late feeds."""
    body = {"webhookId": alert, "connection": connection} | _body(events, to, field)
    output.show(connect(instance).post("/webhooks", body), as_json)


@app.command()
def update(
    alert: Alert,
    events: Events = None,
    to: To = None,
    field: Fields = None,
    instance: Instance = None,
    as_json: Json = False,
) -> None:
    """Change an alert, as with --set status=INACTIVE. A blank value removes one."""
    client, path, body = connect(instance), route("webhooks", alert), _body(events, to, field)
    # The server passes over an unknown field.
    if unknown := sorted(body.keys() - client.get(path).keys()):
        raise typer.BadParameter(f"an alert has no field {unknown[0]}", param_hint="--set")
    output.show(client.call("PATCH", path, changes(body, "", {})), as_json)


@app.command("list")
def list_alerts(instance: Instance = None, as_json: Json = False) -> None:
    """List the alerts."""
    columns = ("webhookId", "connection", "events", "to", "jobId", "status")
    output.show_list(connect(instance).items("/webhooks"), columns, as_json)


@app.command()
def delete(alert: Alert, instance: Instance = None) -> None:
    """Delete an alert."""
    connect(instance).call("DELETE", route("webhooks", alert))
    output.say(f"Deleted the alert {alert}")


@app.command()
def test(alert: Alert, instance: Instance = None) -> None:
    """Send it a test event."""
    queued = connect(instance).post(route("webhooks", alert, "test"))
    tenant = queued["event"]["data"]["instanceId"]
    follow_up = f"{output.PROGRAM} alerts deliveries {alert} --instance {tenant}"
    output.say(f"Queued {queued['deliveryId']}. To see how it went: {follow_up}")


@app.command()
def deliveries(alert: Alert, limit: Limit = 20, instance: Instance = None, as_json: Json = False) -> None:
    """List what was sent, newest first."""
    found = connect(instance).items(route("webhooks", alert, "deliveries"), limit)
    if not as_json:
        found = [one | (one["attempts"] or [{}])[-1] | {"event": one["event"]["type"]} for one in found]
    output.show_list(found, ("deliveryId", "event", "status", "at", "statusCode", "error"), as_json)


@app.command()
def resend(alert: Alert, delivery: str, instance: Instance = None) -> None:
    """Send a delivery again."""
    connect(instance).post(route("webhooks", alert, "deliveries", delivery, "retry"))
    output.say(f"Queued {delivery}")
