"""One tenant's client of a real stack."""

import io
import time
from pathlib import Path

import httpx

ENDED = ("COMPLETED", "FAILED", "STOPPED", "AWAITING_APPROVAL")


class Merchant:
    def __init__(self, stack, tenant):
        self.api, self.tenant = stack.client(tenant), tenant

    def upload(self, content):
        """Takes a path, CSV text or a workbook's bytes, and gives the `fileUrl`."""
        if isinstance(content, Path):
            name, size, file = content.name, content.stat().st_size, content.open("rb")
        else:
            name, content = (
                ("catalog.csv", content.encode()) if isinstance(content, str) else ("catalog.xlsx", content)
            )
            size, file = len(content), io.BytesIO(content)
        upload = self.post("/batch-uploads", fileName=name, fileSize=size)
        # In blocks, as the client sends it. Given one large piece, httpx copies the rest after each send.
        with file:
            blocks, headers = iter(lambda: file.read(2**20), b""), {"Content-Length": str(size)}
            self.api.put(
                upload["presignedUrl"], content=blocks, headers=headers, auth=_unsigned
            ).raise_for_status()
        return upload["fileUrl"]

    def start(self, content=None, batch="pim-catalog-import", **parameters):
        """Execute a ready job, and give the run's path."""
        if content is not None:
            parameters["fileUrl"] = self.upload(content)
        job = f"/batches/{batch}/jobs/{batch}"
        return f"{job}/history/{self.post(f'{job}/execute', parameters=parameters)['runRequestId']}"

    def post(self, path, **body):
        return self.api.post(path, json=body).raise_for_status().json()

    def watch(self, path):
        began = time.monotonic()
        while (run := self.api.get(path).raise_for_status().json())["status"] not in ENDED:
            assert time.monotonic() - began < 900, run
            yield run
            time.sleep(min(0.05 + (time.monotonic() - began) / 50, 0.5))
        yield run

    def wait(self, path):
        return list(self.watch(path))[-1]

    def send(self, *arguments, **parameters):
        return self.wait(self.start(*arguments, **parameters))

    def download(self, run, field="errorFileUrl"):
        return self.api.get(run["result"][field], auth=_unsigned).raise_for_status().content


def _unsigned(request: httpx.Request):
    """A signed link needs no token."""
    del request.headers["Authorization"]
    return request
