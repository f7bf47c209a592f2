"""Workloads that publish a channel's feed, while a reader fetches it as the channel would."""

import threading
import uuid
from contextlib import suppress

import httpx

from tests.drills.workloads import PRODUCTS, RENAMED, CatalogImport, Workload, check_names, named, names_file
from tests.merchant import ENDED
from tests.remote_servers import until

JOBS = "/batches/channel-export/jobs"
# The products are drafts, which a feed lists only if a formula names their status.
FIELDS = {"id": "[skuId]", "name": "[productName]", "status": "[status]"}


def feed_lines(products, edition, suffix=""):
    """The lines of a whole feed, sorted."""
    names = named(products, edition)
    return sorted(
        ["id,name,status", *(f"S{n},{names[f'P{n}']}{suffix},DRAFT" for n in range(0, products, 3))]
    )


def check_editions(replies, editions):
    """Each reply is a 503 or one of these files, whole, and never an older one than the reply before."""
    newest = 0
    for status, text in replies:
        assert status in (200, 503), f"The feed's address answered {status}"
        if status == 200:
            lines = sorted(text.splitlines())
            assert lines in editions, f"A feed of {len(lines)} lines is no whole edition: {lines[:2]}"
            assert editions.index(lines) >= newest, "An older feed was served after a newer one"
            newest = editions.index(lines)
    assert newest == len(editions) - 1, "The newest feed is not up"


class ChannelJob:
    """A new job that has published once. From then on its address is fetched until `close`."""

    def __init__(self, merchant, **parameters):
        self.merchant, self.id = merchant, f"feed-{uuid.uuid4().hex[:8]}"
        self.path = f"{JOBS}/{self.id}"
        own = {"jobType": "CHANNEL_EXPORT", "channel": "custom", "fields": FIELDS}
        merchant.post(JOBS, jobId=self.id, name=self.id, jobParams=own | parameters)
        self.url = merchant.complete(self.start())["result"]["feedUrl"]
        self.client, self.closed = httpx.Client(trust_env=False, timeout=30), threading.Event()
        self.replies = [self.fetch()]
        self.reader = threading.Thread(target=self._keep_fetching, daemon=True)
        self.reader.start()

    def start(self, **parameters):
        return self.merchant.begin(f"{self.path}/execute", parameters=parameters)

    def fetch(self):
        reply = self.client.get(self.url)
        return reply.status_code, reply.text

    def _keep_fetching(self):
        while not self.closed.wait(0.25):
            # A body that ends before its stated length is an error to every client.
            with suppress(httpx.TransportError):
                self.replies.append(self.fetch())

    def close(self):
        self.closed.set()
        self.reader.join()

    def check(self, editions):
        self.close()
        check_editions([*self.replies, self.fetch()], editions)


class Publication(Workload):
    """A feed that replaces the job's first."""

    follows, only_reads, counted = CatalogImport, True, "published"

    def __init__(self, done):
        super().__init__(done.merchant)
        self.job = ChannelJob(self.merchant)
        self.editions = [feed_lines(PRODUCTS, 0), feed_lines(PRODUCTS, 0, "!")]

    def start(self, **parameters):
        self.path = self.job.start(
            fields=FIELDS | {"name": '[productName] & "!"'}, publish=True, **parameters
        )

    def outcome(self, run):
        self.job.check(self.editions)

    def applied(self):
        return self.editions.index(sorted(self.job.fetch()[1].splitlines()))

    def close(self):
        self.job.close()


class Chain(Workload):
    """An import that renames every product, and the channel job that runs after it."""

    batch, counted = "pim-catalog-import", "updated"

    def __init__(self, merchant):
        super().__init__(merchant)
        (first := CatalogImport(merchant, RENAMED)).start()
        merchant.complete(first.path)
        self.job = ChannelJob(merchant, after=f"{self.batch}/{self.batch}")
        self.parameters = {"fileUrl": merchant.upload(names_file(RENAMED, 1))}

    def start(self, **parameters):
        self.merchant.api.patch(self.job.path, json=parameters).raise_for_status()
        super().start(**parameters)

    def _chained(self):
        return [run for run in self.merchant.read(f"{self.job.path}/history")["items"] if run["startedBy"]]

    def paths(self):
        yield self.path
        yield f"{self.job.path}/history/{until(self._chained, pause=0.25)[0]['runRequestId']}"

    def unfinished(self):
        return not any(run["status"] in ENDED for run in self._chained())

    def outcome(self, run):
        check_names(self.tenant, named(RENAMED, 1))
        self.job.check([feed_lines(RENAMED, edition) for edition in (0, 1)])
        self.audit()

    def audit(self):
        first, chained = self.merchant.read(self.path), self._chained()
        starters = [run["startedBy"]["runRequestId"] for run in chained]
        assert starters == [first["runRequestId"]], f"The next job was started by {starters}"
        assert chained[0]["startTime"] >= first["endTime"], "The next job started before the import had ended"

    def close(self):
        self.job.close()
