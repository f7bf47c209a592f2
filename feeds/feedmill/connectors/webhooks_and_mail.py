"""Send one message through a connection: a signed webhook, or an email."""

import smtplib
from collections.abc import Sequence
from datetime import UTC, datetime
from email.message import EmailMessage
from email.utils import formatdate

from standardwebhooks import Webhook

from feedmill.connectors import clients
from feedmill.connectors.connections import Connection
from feedmill.model.errors import BadInput, Forbidden, Transient

SECONDS = 15


def _signer(connection: Connection) -> Webhook:
    secret = str(connection.setting("secret", "webhooks"))
    try:
        return Webhook(secret)
    except Exception:
        raise Forbidden(f"The secret of '{connection.id}' must be whsec_ and then base64") from None


def check(connection: Connection, to: Sequence[str]) -> None:
    if connection.kind != "smtp":
        _signer(connection)
        if to:
            raise BadInput(f"to: '{connection.id}' is a webhook, and sends no email")
        return
    connection.setting("from_email", "email")
    allowed = {one.lower() for one in connection.listed("recipients", "email")}
    if not to:
        raise BadInput("to: An email needs at least one address")
    for address in to:
        if allowed.isdisjoint((address.lower(), "@" + address.lower().partition("@")[2])):
            raise Forbidden(f"to: '{address}' is not among the `recipients` of '{connection.id}'")


def post(connection: Connection, message_id: str, body: bytes) -> int:
    """Signed as Standard Webhooks says. Returns the reply's status, and leaves its body unread."""
    moment = datetime.now(UTC)
    headers = {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(moment.timestamp())),
        "webhook-signature": _signer(connection).sign(message_id, moment, body.decode()),
    }
    with (
        clients.http(connection, SECONDS) as client,
        client.stream("POST", connection.url, content=body, headers=headers) as reply,
    ):
        return reply.status_code


def mail(connection: Connection, message_id: str, to: Sequence[str], subject: str, text: str) -> list[str]:
    """Returns the addresses that the server refused. The extra's fields are the SMTP provider's."""
    message, extra = EmailMessage(), connection.extra
    message["From"], message["To"], message["Subject"] = extra["from_email"], ", ".join(to), subject
    message["Date"], message["Message-ID"] = formatdate(), f"<{message_id}@feedmill>"
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(text, cte="quoted-printable")
    address = connection.host, connection.port or 0
    plain = str(extra.get("disable_ssl")).lower() == "true"
    try:
        with (
            smtplib.SMTP(*address, timeout=SECONDS)
            if plain
            else smtplib.SMTP_SSL(*address, timeout=SECONDS, context=clients.trust(connection))
        ) as server:
            if plain and str(extra.get("disable_tls")).lower() != "true":
                server.starttls(context=clients.trust(connection))
            if connection.login:
                server.login(connection.login, connection.password)
            return list(server.send_message(message))
    except smtplib.SMTPResponseException as error:
        raise Transient(f"'{connection.id}' answered {error.smtp_code}") from None
    except smtplib.SMTPRecipientsRefused:
        raise Transient(f"'{connection.id}' refused every address") from None
    except OSError as error:
        raise clients.unreachable(connection, error) from None
