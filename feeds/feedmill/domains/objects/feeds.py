"""Linked objects of a tenant's own types, which outside services create."""

from feedmill.domains.objects.feed import ObjectFeed
from feedmill.domains.objects.sending import ObjectParams

OBJECT_IMPORT = ObjectFeed(
    job_type="OBJECT_IMPORT",
    batch_id="object-import",
    name="objects",
    title="Object import",
    doc="Checks a file of linked objects, and has outside services create each object and link once.",
    service_type="object-import",
    params=ObjectParams,
    max_lanes=5,
    strict=True,
)
FEEDS = (OBJECT_IMPORT,)
