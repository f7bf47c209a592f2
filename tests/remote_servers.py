"""Outside hosts for tests: each is a server of our own, on loopback."""

import asyncio
import ipaddress
import json
import ssl
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import asyncssh
import boto3
import pytest
from aiosmtpd.smtp import SMTP, AuthResult
from botocore.config import Config
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

LOOPBACK = "127.0.0.1"
SFTP_PASSWORD = "the supplier's sésame"


def until(look, seconds=60, pause=0.05):
    limit = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < limit, "It did not happen in time"
        time.sleep(pause)
    return found


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    body: bytes


@contextmanager
def web(answer, tls=None):
    """`answer` gives a status, a body and headers, or None to hang up."""

    class Handler(BaseHTTPRequestHandler):
        def serve(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            request = Request(self.command, self.path, {k.lower(): v for k, v in self.headers.items()}, body)
            server.requests.append(request)
            if not (answered := answer(request)):
                return
            status, content, *headers = answered
            content = json.dumps(content).encode() if isinstance(content, dict) else content
            self.send_response(status)
            sized = {"Content-Length": len(content)} if isinstance(content, bytes) else {}
            for name, value in (sized | dict(*headers)).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.writelines([content] if sized else content)

        do_GET = do_POST = do_PUT = serve

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer((LOOPBACK, 0), Handler)
    server.handle_error = lambda *_: None  # Clients hang up on purpose.
    if tls:
        server.socket = tls.context.wrap_socket(server.socket, server_side=True)
    server.url, server.requests = f"http{'s' if tls else ''}://{LOOPBACK}:{server.server_port}", []
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()


@dataclass
class Tls:
    context: ssl.SSLContext
    ca_file: str


@pytest.fixture
def tls(tmp_path):
    return self_signed(tmp_path)


def self_signed(folder, host=None):
    """For this name, or else for the loopback address."""
    subject = x509.DNSName(host) if host else x509.IPAddress(ipaddress.ip_address(LOOPBACK))
    key, moment = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name, day = x509.Name.from_rfc4514_string("CN=test"), timedelta(1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, moment - day, moment + day)
        .add_extension(x509.SubjectAlternativeName([subject]), False)
        .sign(key, hashes.SHA256())
    )
    pem, file = serialization.Encoding.PEM, folder / "server.pem"
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    file.write_bytes(certificate.public_bytes(pem) + private)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(file)
    return Tls(context, str(file))


@contextmanager
def mail_server(tls, implicit=True, login=None, first_replies=()):
    """It speaks TLS from the start, or else demands STARTTLS. It has a `port`, and the mail `received`."""
    replies = iter(first_replies)

    class Mailbox:
        async def handle_DATA(self, server, session, envelope):
            self.received.append(envelope)
            return next(replies, "250 OK")

    def check_login(server, session, envelope, mechanism, given):
        return AuthResult(success=(given.login.decode(), given.password.decode()) == login, handled=False)

    def session():
        options = {} if implicit else {"tls_context": tls.context, "require_starttls": True}
        # aiosmtpd counts only STARTTLS as encryption.
        options |= {"authenticator": check_login, "auth_require_tls": not implicit}
        return SMTP(mailbox, hostname="test", **options)

    loop, mailbox = asyncio.new_event_loop(), Mailbox()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    listening = loop.create_server(session, LOOPBACK, 0, ssl=tls.context if implicit else None)
    server = asyncio.run_coroutine_threadsafe(listening, loop).result()
    mailbox.port, mailbox.received = server.sockets[0].getsockname()[1], []
    try:
        yield mailbox
    finally:
        loop.call_soon_threadsafe(server.close)
        loop.call_soon_threadsafe(loop.stop)


@dataclass
class Sftp:
    folder: object
    port: int
    extra: dict
    # The path of each file that was opened.
    opened: list


@pytest.fixture
def sftp(tmp_path):
    """It lets in whoever has the key in `extra` or SFTP_PASSWORD, and serves only `tmp_path`."""
    root, opened = tmp_path / "sftp", []
    (folder := root / "drop").mkdir(parents=True)
    host_key, user_key = (asyncssh.generate_private_key("ssh-ed25519") for _ in range(2))

    class Files(asyncssh.SFTPServer):
        def open(self, path, pflags, attrs):
            opened.append(path.decode())
            return super().open(path, pflags, attrs)

    class Logins(asyncssh.SSHServer):
        def password_auth_supported(self):
            return True

        def validate_password(self, username, password):
            return password == SFTP_PASSWORD

    async def listen():
        return await asyncssh.listen(
            LOOPBACK,
            0,
            config=None,
            server_factory=Logins,
            gss_host=None,
            server_host_keys=[host_key],
            authorized_client_keys=asyncssh.import_authorized_keys(user_key.export_public_key().decode()),
            sftp_factory=lambda channel: Files(channel, chroot=bytes(root)),
        )

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    # Not in this thread, where Playwright may have a loop running.
    server = asyncio.run_coroutine_threadsafe(listen(), loop).result()
    extra = {
        "folder": "/drop",
        "host_key": host_key.export_public_key().decode(),
        "private_key": user_key.export_private_key().decode(),
    }
    yield Sftp(folder, server.get_port(), extra, opened)
    loop.call_soon_threadsafe(server.close)
    loop.call_soon_threadsafe(loop.stop)


@pytest.fixture
def plain_aws(monkeypatch):
    """Clients as the Amazon provider makes them from `endpoint_url`, without loading Airflow."""

    def client(connection, service, region):
        endpoint, config = connection.extra["endpoint_url"], Config(**connection.extra["config_kwargs"])
        return SESSION.client(service, region or "us-east-1", endpoint_url=endpoint, config=config)

    monkeypatch.setattr("feedmill.connectors.clients.aws_clients", lambda: client)


SESSION = boto3.Session("testing", "testing")


@pytest.fixture(scope="module")
def moto():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer(LOOPBACK, 0, verbose=False)
    server.start()
    yield f"http://{LOOPBACK}:{server.get_host_and_port()[1]}"
    server.stop()
