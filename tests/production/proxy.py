"""nginx as the TLS proxy that docs/operating.md asks for."""

import ssl
from contextlib import contextmanager

import httpx

from feedmill.local.home import LOOPBACK, free_port
from feedmill.local.programs import conda
from feedmill.local.service import LocalService
from tests.production.topology import answers

CONFIG = """
user {user} {group}; daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{}}
http {{
    access_log off;
    client_body_temp_path tmp; proxy_temp_path tmp;
    fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
    server {{
        listen {address} ssl;
        ssl_certificate {pem}; ssl_certificate_key {pem};
        location / {{
            proxy_pass {upstream};
            proxy_set_header Host $http_host;
            proxy_set_header X-Forwarded-For $remote_addr;
            proxy_set_header X-Forwarded-Proto $scheme;
        }}
    }}
}}
"""


@contextmanager
def proxy(folder, upstream, pem):
    """Gives a function that makes a client of the proxy, at a loopback address of its own."""
    with free_port(21400) as port:
        address = f"{LOOPBACK}:{port}"
        owner = {"user": folder.owner(), "group": folder.group()}
        (folder / "nginx.conf").write_text(
            CONFIG.format(address=address, upstream=upstream, pem=pem, **owner)
        )
        nginx = conda("nginx")
        command = [*nginx.launcher, str(nginx.prefix / "sbin/nginx"), "-p", str(folder), "-e", "stderr"]

        def client(source):
            trust = ssl.create_default_context(cafile=pem)
            transport = httpx.HTTPTransport(local_address=source, verify=trust)
            return httpx.Client(base_url=f"https://{address}", transport=transport, timeout=60)

        with client(LOOPBACK) as first:
            ready = answers(lambda: first.get("/v1/health").is_success, httpx.TransportError)
            with LocalService("nginx", folder).running([*command, "-c", "nginx.conf"], ready):
                yield client
