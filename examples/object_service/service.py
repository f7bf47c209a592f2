"""The smallest service that an object import can talk to. It keeps objects and links in memory.

python service.py --port 8090 [--later]
"""

import argparse
import json
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]


class Service(ThreadingHTTPServer):
    def __init__(self, port: int, *, later: bool = False) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.later = later
        # By Feedmill's ids: a request may come twice, and must then create nothing.
        self.objects: dict[str, Json] = {}
        self.links: dict[str, Json] = {}
        self.lock = threading.Lock()

    def create_object(self, kind: str, item: Json) -> Json:
        if str(item["fields"].get("price", "")).startswith("-"):
            return {"objectId": item["objectId"], "error": "A price cannot be negative"}
        new = {"id": f"{kind}-{len(self.objects) + 1}", "type": kind, "fields": item["fields"]}
        return {"objectId": item["objectId"], "id": self.objects.setdefault(item["objectId"], new)["id"]}

    def create_link(self, item: Json) -> Json:
        self.links.setdefault(item["linkId"], {"from": item["from"], "to": item["to"]})
        return {"linkId": item["linkId"]}

    def answer(self, path: str, body: Json) -> tuple[int, Json]:
        with self.lock:
            if path == "/links":
                results = [self.create_link(item) for item in body["links"]]
            elif path.startswith("/objects/"):
                results = [
                    self.create_object(path.removeprefix("/objects/"), item) for item in body["objects"]
                ]
            else:
                return 404, {}
        if not self.later:
            return 200, {"results": results}
        threading.Timer(0.2, self.call_back, (body["callbackUrl"], results)).start()
        return 202, {}

    def call_back(self, url: str, results: list[Json]) -> None:
        body = json.dumps({"results": results}).encode()
        urllib.request.urlopen(
            urllib.request.Request(url, body, {"Content-Type": "application/json"})
        ).close()


class Handler(BaseHTTPRequestHandler):
    server: Service

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.reply(*self.server.answer(self.path, body))

    def do_GET(self) -> None:
        self.reply(
            200, {"objects": list(self.server.objects.values()), "links": list(self.server.links.values())}
        )

    def reply(self, status: int, body: Json) -> None:
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8090)
    parser.add_argument("--later", action="store_true", help="answer 202, and call back")
    arguments = parser.parse_args()
    Service(arguments.port, later=arguments.later).serve_forever()
