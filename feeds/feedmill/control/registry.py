"""Every kind of definition, collection and event consumer. Add a new one to its list here."""

from typing import Any

from feedmill.control.chains import next_jobs
from feedmill.control.chains.assets import ASSET_UPDATES
from feedmill.control.chains.sales import SALE_WATCHES
from feedmill.control.definitions.api_keys import KEYS
from feedmill.control.definitions.batches import BATCHES, JOBS
from feedmill.control.definitions.chain_links import LINK_LOCKS
from feedmill.control.definitions.crud import DefinitionKind
from feedmill.control.definitions.object_types import OBJECT_TYPES
from feedmill.control.definitions.profiles import PROFILES
from feedmill.control.definitions.published_feeds import PUBLICATIONS
from feedmill.control.events import alerts, eventbridge
from feedmill.control.events.webhooks import WEBHOOKS
from feedmill.control.outbox import EVENTS, Consumer
from feedmill.control.runs.queries.privacy import RECEIPTS
from feedmill.control.runs.state.chain_starts import CHAIN_STARTS
from feedmill.control.runs.state.cleanup_list import CLEANUP_LIST
from feedmill.control.runs.state.journal import JOURNAL
from feedmill.control.runs.state.record import HISTORY
from feedmill.control.runs.state.slices import SLICES
from feedmill.control.scheduling.schedules import SCHEDULES
from feedmill.control.storage import MongoCollection, index
from feedmill.control.transfers.downloads import EXPORTS
from feedmill.control.transfers.uploads import UPLOADS
from feedmill.control.worker.fetching import FETCHES
from feedmill.control.worker.outside_jobs import LAUNCHES
from feedmill.domains.objects.answers import ANSWERS

# Deleting a definition also deletes those of the kinds that name its kind as their `parent`.
KINDS: list[DefinitionKind[Any]] = [BATCHES, JOBS, SCHEDULES, OBJECT_TYPES, PROFILES, WEBHOOKS]

# `migrate` creates their indexes, and the relay empties their outboxes.
TABLES = [
    *(kind.table for kind in KINDS),
    *(HISTORY, SLICES, JOURNAL, CLEANUP_LIST, FETCHES, LAUNCHES),
    *(EVENTS, alerts.DELIVERIES, UPLOADS, EXPORTS, PUBLICATIONS, RECEIPTS, KEYS),
    *(CHAIN_STARTS, LINK_LOCKS, SALE_WATCHES, ASSET_UPDATES),
    MongoCollection(ANSWERS, [index("ttl", expireAfterSeconds=0)]),
]

# Each is given every event at least once.
ALERTS = Consumer("alerts", alerts.queue_deliveries)
EVENTBRIDGE = Consumer("eventbridge", eventbridge.put_events, eventbridge.enabled)
CHAINS = Consumer("chains", next_jobs.carry_on, only="batch.execution.completed")
CONSUMERS = [ALERTS, EVENTBRIDGE, CHAINS]
