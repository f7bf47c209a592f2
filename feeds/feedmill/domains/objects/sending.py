"""Sends one slice of a plan, and waits until each of its items has an answer."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import Field, model_validator

from feedmill.connectors.connections import granted
from feedmill.connectors.http_services import BatchTooLarge, HttpService, ItemResult, service
from feedmill.domains.objects.answers import Answers, Kind
from feedmill.domains.objects.plan import ObjectPlan, Send, item_ids
from feedmill.domains.objects.resubmission import note_sender
from feedmill.domains.objects.states import NO_ID
from feedmill.engine.feed import Run, Slice
from feedmill.engine.params import FileParams
from feedmill.model.arrow.cells import filled
from feedmill.model.errors import FeedmillError, Refused
from feedmill.settings import settings
from feedmill.stores.files import signer

CALLBACK = "object-results"
# A reply to so many items stays well below the limit of a callback's body.
MAX_BATCH = 1000
LABELS: dict[Kind, str] = {"objects": "objectId", "links": "linkId"}
Item = dict[str, Any]


class ObjectParams(FileParams):
    request_timeout: float = Field(default=30, gt=0, le=600, description="Seconds that one call may take.")
    callback_timeout: float = Field(
        default=120, gt=0, le=86_400, description="Seconds to wait for a callback. It is waited for twice."
    )

    @model_validator(mode="before")
    @classmethod
    def _only_creates(cls, given: Any) -> Any:
        """Unknown parameters are ignored, so without this check `mode=delete` would create objects."""
        if str(given.get("mode") or "create").strip().lower() not in ("create", "upsert"):
            raise ValueError("mode: An object import only creates, and cannot update, delete or sync")
        return given


def record(run: Run[Any], plan: ObjectPlan, results: Iterable[ItemResult]) -> int:
    """Keep a service's results, and say how many of them name an item of this run."""
    answers = Answers(run.id)
    own: dict[str | None, str] = {}
    for kind in LABELS if plan.earlier else ():
        earlier = plan.read(kind, columns=["earlierId"])["earlierId"].combine_chunks()
        places = [f"{answers.prefix(kind)}{place}" for place in np.flatnonzero(filled(earlier))]
        own |= dict(zip(earlier.drop_null().to_pylist(), places, strict=True))

    def ours(result: ItemResult) -> ItemResult:
        if own:
            result.object_id = own.get(result.object_id, result.object_id)
            result.link_id = own.get(result.link_id, result.link_id)
        if not result.is_final:
            result.error = NO_ID
        return result

    return answers.record(map(ours, results))


def send(run: Run[ObjectParams], plan: ObjectPlan, part: Slice) -> None:
    """No failure is recorded for an unanswered item, since its answer may still arrive."""
    step = next(each for each in plan.sends if each.name == part.step)
    places = range(step.offset + part.start, step.offset + part.stop)
    items = _objects(plan, step, places) if step.kind == "objects" else _links(run, plan, places)
    earlier = plan.read(step.kind, places.start, places.stop, ["earlierId"])["earlierId"].combine_chunks()
    ids = item_ids(run, step.kind, np.asarray(places), earlier).to_pylist()
    items = {place: {LABELS[step.kind]: ids[place - places.start]} | item for place, item in items.items()}

    def unanswered() -> list[Item]:
        answered = Answers(run.id).read(step.kind, items)
        return [item for place, item in items.items() if place not in answered]

    note_sender(run, plan)
    size, left = min(run.params.chunk_size, MAX_BATCH), unanswered()
    with service(granted(step.service, run.tenant), run.params.request_timeout) as outside:
        calls = _Calls(run, plan, step, outside)
        # A second round, in case a callback was lost.
        for _ in range(2):
            for at in range(0, len(left), size):
                calls.post(left[at : at + size])
            deadline, pause = time.monotonic() + run.params.callback_timeout, 0.05
            while (left := unanswered()) and time.monotonic() < deadline:
                time.sleep(pause := min(pause * 1.5, 1))
            if not left:
                return
    if len(left) == len(items):
        raise FeedmillError(
            f"The service '{step.service}' gave no result under the {LABELS[step.kind]}s that it was sent "
            f"within {2 * run.params.callback_timeout:g} seconds (callbackTimeout, twice)",
            code="SERVICE_TIMEOUT",
        )


@dataclass(frozen=True)
class _Calls:
    run: Run[ObjectParams]
    plan: ObjectPlan
    step: Send
    outside: HttpService

    def post(self, batch: list[Item]) -> None:
        run, kind = self.run, self.step.kind
        token = signer(CALLBACK).dumps([run.tenant, run.id])
        url = f"{settings().base_url.rstrip('/')}/v1/{CALLBACK}/{run.id}?token={token}"
        path = f"/objects/{self.step.object_type}" if kind == "objects" else "/links"
        try:
            results = self.outside.post(path, {"instanceId": run.tenant, kind: batch, "callbackUrl": url})
        except Refused as error:
            if isinstance(error, BatchTooLarge) and (middle := len(batch) // 2):
                self.post(batch[:middle])
                self.post(batch[middle:])
                return
            results = [ItemResult.model_validate(item | {"error": error.message}) for item in batch]
        record(run, self.plan, results)


def _objects(plan: ObjectPlan, step: Send, places: range) -> dict[int, Item]:
    kind = plan.types[step.object_type]
    fields = [f"{step.object_type}.{name}" for name in kind.fields if name not in kind.identifier]
    rows = plan.read("objects", places.start, places.stop, ["origin", *fields]).to_pylist()
    return {
        place: {"fields": plan.fields(step.object_type, row)} for place, row in zip(places, rows, strict=True)
    }


def _links(run: Run[Any], plan: ObjectPlan, places: range) -> dict[int, Item]:
    """Those whose ends both exist."""
    links = plan.read("links", places.start, places.stop, ["from", "to"])
    starts, ends = (_ends(run, plan, np.asarray(links[side])) for side in ("from", "to"))
    return {
        place: {"from": start, "to": end}
        for place, start, end in zip(places, starts, ends, strict=True)
        if start["id"] is not None and end["id"] is not None
    }


def _ends(run: Run[Any], plan: ObjectPlan, at: Any) -> list[Item]:
    given = Answers(run.id).read("objects", places := at.tolist())
    objects = plan.take("objects", at, ["type", "id"]).to_pylist()
    return [
        {"objectType": each["type"], "id": given[place].id if place in given else each["id"]}
        for place, each in zip(places, objects, strict=True)
    ]
