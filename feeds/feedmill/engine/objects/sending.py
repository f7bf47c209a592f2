"""Sends one slice of a plan, and waits until each of its items has an answer."""

import time
from typing import Any

from pydantic import Field

from feedmill.engine.feed import Run, Slice
from feedmill.engine.objects.plan import ObjectPlan, Send
from feedmill.engine.params import FileParams
from feedmill.model.errors import FeedmillError, Refused
from feedmill.settings import settings
from feedmill.stores.answers import Answers
from feedmill.stores.connections import granted
from feedmill.stores.files import signer
from feedmill.stores.services import Result, service

CALLBACK = "object-results"
# A reply to so many items stays well below the limit of a callback's body.
MAX_BATCH = 1000
Item = dict[str, Any]


class ObjectParams(FileParams):
    request_timeout: float = Field(default=30, gt=0, le=600, description="Seconds that one call may take.")
    callback_timeout: float = Field(
        default=120, gt=0, le=86_400, description="Seconds to wait for a callback. It is waited for twice."
    )


def callback_url(run: Run[Any]) -> str:
    token = signer(CALLBACK).dumps([run.tenant, run.id])
    return f"{settings().base_url.rstrip('/')}/v1/{CALLBACK}/{run.id}?token={token}"


def send(run: Run[ObjectParams], plan: ObjectPlan, part: Slice) -> None:
    step = next(each for each in plan.sends if each.name == part.step)
    answers, places = Answers(run.id), range(step.offset + part.start, step.offset + part.stop)
    items = _objects(plan, step, places) if step.kind == "objects" else _links(plan, answers, places)
    label, path = (
        ("objectId", f"/objects/{step.object_type}") if step.kind == "objects" else ("linkId", "/links")
    )

    def ids(places: list[int]) -> list[Item]:
        return [{label: f"{answers.prefix(step.kind)}{place}"} for place in places]

    def unanswered() -> list[int]:
        return sorted(items.keys() - answers.read(step.kind, items).keys())

    def fail(places: list[int], why: str) -> None:
        answers.record(Result.model_validate(each | {"error": why}) for each in ids(places))

    size, left = min(run.params.chunk_size, MAX_BATCH), unanswered()
    with service(granted(step.service, run.tenant), run.params.request_timeout) as outside:
        # A second round, in case a callback was lost.
        for _ in range(2):
            for batch in (left[at : at + size] for at in range(0, len(left), size)):
                listed = [each | items[place] for each, place in zip(ids(batch), batch, strict=True)]
                body = {"instanceId": run.tenant, step.kind: listed, "callbackUrl": callback_url(run)}
                try:
                    answers.record(outside.post(path, body))
                except Refused as error:
                    fail(batch, error.message)
            deadline, pause = time.monotonic() + run.params.callback_timeout, 0.05
            while (left := unanswered()) and time.monotonic() < deadline:
                time.sleep(pause := min(pause * 1.5, 1))
            if not left:
                return
    waited = f"within {2 * run.params.callback_timeout:g} seconds (callbackTimeout, twice)"
    if len(left) == len(items):
        raise FeedmillError(
            f"The service '{step.service}' did not call back {waited}", code="SERVICE_TIMEOUT"
        )
    fail(left, f"No answer came {waited}, so it may or may not exist")


def _objects(plan: ObjectPlan, step: Send, places: range) -> dict[int, Item]:
    kind = plan.types[step.object_type]
    fields = {f"{step.object_type}.{name}": name for name in kind.fields if name not in kind.identifier}
    rows = plan.read("objects", places.start, places.stop, ["origin", *fields]).to_pylist()
    return {
        place: {"fields": plan.fields(step.object_type, row)} for place, row in zip(places, rows, strict=True)
    }


def _links(plan: ObjectPlan, answers: Answers, places: range) -> dict[int, Item]:
    """Those whose ends both exist."""
    links = plan.read("links", places.start, places.stop, ["from", "to"]).to_pylist()
    wanted = sorted({place for link in links for place in link.values()})
    given = answers.read("objects", wanted)
    objects = plan.read("objects", columns=["type", "id"]).take(wanted).to_pylist()
    ends = {
        place: {"objectType": each["type"], "id": each["id"] or given[place].id}
        for place, each in zip(wanted, objects, strict=True)
        if each["id"] or (place in given and not given[place].error)
    }
    return {
        place: {side: ends[at] for side, at in link.items()}
        for place, link in zip(places, links, strict=True)
        if link["from"] in ends and link["to"] in ends
    }
