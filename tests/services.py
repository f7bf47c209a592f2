"""The example service on loopback, with faults that a test can switch on."""

import json
import threading
from collections import Counter
from pathlib import Path

from examples.object_service.service import Handler, Service

EXAMPLE = Path(__file__).parents[1] / "examples/object_service"
TYPES = json.loads((EXAMPLE / "types.json").read_text())


class Quiet(Handler):
    def log_message(self, *_):
        pass


class Faulty(Service):
    def __init__(self):
        super().__init__(0)
        self.RequestHandlerClass = Quiet
        self.calls, self.sent, self.body = 0, Counter(), None
        # Given a call's number and a way to answer it properly, returns the status and body.
        self.fault = lambda number, proper: proper()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A caller that has timed out is gone."""

    def answer(self, path, body):
        with self.lock:
            self.calls += 1
            number = self.calls
            self.body = body
            self.sent.update(
                each.get("objectId") or each["linkId"] for each in body.get("objects") or body["links"]
            )
        return self.fault(number, lambda: Service.answer(self, path, body))

    def chains(self):
        """Each link, with its ends named by their first field."""
        names = {each["id"]: next(iter(each["fields"].values())) for each in self.objects.values()}
        return sorted(
            tuple(names.get(link[end]["id"], link[end]["id"]) for end in ("from", "to"))
            for link in self.links.values()
        )


def many(rows):
    header = "product.referenceId,product.name,variant.size,offer.price\n"
    return header + "".join(f"p{n},Product {n},size {n},{n}.5\n" for n in range(rows))


def chains_of(rows):
    return sorted(
        pair for n in range(rows) for pair in ((f"Product {n}", f"size {n}"), (f"size {n}", f"{n}.5"))
    )
