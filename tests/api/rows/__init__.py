"""Who may call each route. Every module here has ROWS, and `ids` if its paths name a record of its own."""

from dataclasses import dataclass
from typing import Literal

BATCH = "/batches/{batchId}"
JOB = BATCH + "/jobs/{jobId}"
RUN = JOB + "/history/{runRequestId}"


@dataclass(frozen=True)
class Row:
    method: str
    path: str
    # Any one of these lets a caller in. With none, every caller who is signed in may.
    privileges: str = ""
    body: dict | None = None
    query: dict | None = None
    # `caller` belongs to no tenant, `callback` and `link` take a token of their own, `public` takes none.
    guard: Literal["tenant", "caller", "callback", "link", "public"] = "tenant"
    # False if the path's parameters name a kind of thing, which every tenant has.
    names_record: bool = True
    # A further status that shows that the caller was let in.
    answers: int = 200
