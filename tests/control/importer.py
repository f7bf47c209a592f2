"""Real imports through the whole run lifecycle, in this process."""

import uuid
from contextlib import contextmanager

import pytest

from feedmill.control.runs.commands import actions, start
from feedmill.control.runs.commands.queue import dispatch_waiting
from feedmill.control.runs.state.record import ACTIVE, Ending, find
from feedmill.control.runs.state.transitions import halt
from feedmill.control.storage import now
from feedmill.engine.importing import ImportFeed
from feedmill.model.errors import Transient
from feedmill.stores.documents import Documents
from feedmill.stores.files import files
from feedmill.stores.sql.ledger import LedgerStore
from feedmill.stores.sql.migrations import migrate
from tests.drills.workloads import zipped
from tests.shop import Shop

CATALOG, CATEGORIES, PRICES = "pim-catalog-import", "pim-category-import", "pim-price-import"
STOCK = "inventory-import"


class Importer:
    def __init__(self, rig):
        self.rig, self.tenant = rig, rig.actor.tenant
        self.catalog, self.inventory = Shop(self.tenant), Shop(self.tenant, "INVENTORY_MULTI_SHEET_IMPORT")

    def upload(self, content):
        """CSV text, or a dict of it by entity."""
        lone = isinstance(content, str)
        key = f"imports/{self.tenant}/{uuid.uuid4()}/{'file.csv' if lone else 'file.zip'}"
        files().write(key, content.encode() if lone else zipped(**{n: [t] for n, t in content.items()}))
        return files().url(key)

    def start(self, job, content=None, **parameters):
        parameters = {"chunkSize": 1, "mapMaxConcurrency": 1} | parameters
        parameters |= {"fileUrl": self.upload(content)} if content else {}
        return start.execute(self.rig.airflow, self.rig.actor, job, job, parameters)

    def finish(self, state):
        """Run what can run, until this run ends or must wait for a person or a retry."""
        for _ in range(10):
            state = self.rig.finish(state)
            if state.status not in ACTIVE or (state.next_retry_at and state.next_retry_at > now()):
                return state
            dispatch_waiting(self.rig.airflow)
        raise AssertionError(f"The run is still {state.status}")

    def send(self, job, content=None, **parameters):
        return self.finish(self.start(job, content, **parameters))

    def retry(self, state):
        return self.finish(actions.retry(self.rig.airflow, self.rig.actor, self.rig.read(state)))

    def approve(self, state, actor=None):
        return self.finish(actions.approve(self.rig.airflow, actor or self.rig.actor, self.rig.read(state)))

    def undo(self, state):
        return self.finish(actions.undo(self.rig.airflow, self.rig.actor, self.rig.read(state), {}))

    @contextmanager
    def interrupted(self, after, how="stop"):
        """Runs get this many slices written. Then they are stopped, or their store goes down.

        With `unconfirmed`, it goes down once it has taken one more write.
        """
        apply, written = ImportFeed.apply, []

        def interrupt(feed, run, part, failed):
            if how != "stop" and len(written) >= after:
                if how == "unconfirmed":
                    apply(feed, run, part, failed)
                raise Transient("The store is not available")
            written.append(apply(feed, run, part, failed))
            if how == "stop" and len(written) >= after:
                halt(find({"runRequestId": run.id}), Ending(status="STOPPED", code="BATCH_STOPPED"))
            return {}

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(ImportFeed, "apply", interrupt)
            yield


@pytest.fixture
def importer(rig, monkeypatch):
    """Its plans are written two records at a time."""
    migrate()
    for store in (Documents, LedgerStore):
        monkeypatch.setattr(store, "round_trip", lambda *_: 2)
    return Importer(rig)
