"""What has become of a plan's objects and links, going by the services' answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedmill.domains.objects.answers import Answers, Kind
from feedmill.domains.objects.plan import ObjectPlan, item_ids
from feedmill.engine.feed import Run, Slice
from feedmill.engine.problems import ROW_BITS
from feedmill.model.arrow.cells import Column, Mask, blank, filled, join, mask
from feedmill.model.arrow.columns import Columns, from_table, locate, pick, text

State = Literal["pending", "waiting", "done", "failed", "skipped"]
NO_ID = "The service gave it no id"
NO_ANSWER = "The service has not answered. Retry the run, which sends it again under the same id"
GIVEN_UP = (
    "No answer came in time, so it may or may not exist. The error file sends it again under the same id"
)


@dataclass(frozen=True)
class Items:
    """The plan's tables, with these columns beside their own.

    | column   | says                                                                 |
    |----------|----------------------------------------------------------------------|
    | itemId   | our id for it; `id` is the one that its service gave                 |
    | state    | a State, for which `error` gives the reason                          |
    | lost     | the error file must bring it again, since no retry will send it      |
    | checked  | it was lost before anything was sent, so its rows already say why    |
    | rejected | its service said no, and may say so again to the same itemId         |
    """

    objects: Columns
    links: Columns


def items(run: Run[Any], plan: ObjectPlan, slices: Sequence[Slice] = (), *, ended: bool = True) -> Items:
    progress = _Progress(run, plan, slices, ended)
    objects, links = (from_table(plan.read(name)) for name in ("objects", "links"))
    objects = progress.settle("objects", objects, blank(len(objects["type"])))
    named = pc.coalesce(
        join("'", objects["referenceId"], "'"),
        join("in row ", text(np.asarray(objects["origin"]) & ROW_BITS)),
    )
    skipped = join("Skipped, because ", objects["type"], " ", named, " failed: ", objects["error"])
    skipped = pc.if_else(objects["lost"], skipped, None)
    ends = links["from"], links["to"]
    links = progress.settle("links", links, pc.coalesce(*map(skipped.take, ends)))
    for end in ends:
        links["checked"] = pc.or_(links["checked"], objects["checked"].take(end).fill_null(False))
    return Items(objects, links)


def tally(table: Columns) -> dict[str, int]:
    return {each["values"]: each["counts"] for each in pc.value_counts(table["state"]).to_pylist()}


@dataclass(frozen=True)
class _Progress:
    run: Run[Any]
    plan: ObjectPlan
    slices: Sequence[Slice]
    ended: bool

    def settle(self, kind: Kind, table: Columns, blocked: Column) -> Columns:
        """`blocked` says why an item cannot be sent."""
        size = len(blocked)
        answered, given, refusal = self._answers(kind, size)
        bad, refused, nameless = filled(table["error"]), filled(refusal), mask(pc.equal(refusal, NO_ID))
        done = ~bad & ~refused & (mask(table["existing"]) | answered)
        given_up, begun = self._sent(kind, size, "done"), self._sent(kind, size, "started")
        # The first that applies.
        cases: list[tuple[Mask, State, Any]] = [
            (bad, "failed", table["error"]),
            (nameless, "failed", NO_ID),
            (refused, "failed", join("The service rejected it: ", refusal)),
            (done, "done", None),
            (filled(blocked), "skipped", blocked),
            (given_up, "failed", GIVEN_UP),
            (begun & self.ended, "failed", NO_ANSWER),
            (begun, "waiting", None),
            (np.ones(size, dtype=bool), *self._unsent()),
        ]
        state = error = blank(size)
        for where, name, why in reversed(cases):
            state, error = pc.if_else(where, name, state), pc.if_else(where, why, error)
        return table | {
            "itemId": item_ids(self.run, kind, np.arange(size), table.get("earlierId", blank(size))),
            "id": pc.coalesce(table["id"], given),
            "state": state,
            "error": error,
            "lost": pa.array(~done & (bad | refused | filled(blocked) | given_up)),
            "checked": pa.array(bad),
            "rejected": pa.array(refused & ~nameless),
        }

    def _answers(self, kind: Kind, size: int) -> tuple[Mask, Column, Column]:
        """Whether each item has an answer, and the id or the error in it."""
        answers = Answers(self.run.id).read(kind, range(size))
        at = locate(pa.array(np.arange(size)), pa.array(answers, pa.int64()))
        ids = pa.array([None if each.id is None else str(each.id) for each in answers.values()], pa.string())
        errors = pa.array([each.error for each in answers.values()], pa.string())
        return at >= 0, pick(ids, at), pick(errors, at)

    def _sent(self, kind: Kind, size: int, state: str) -> Mask:
        """The items of the slices in this state."""
        found = np.zeros(size, dtype=bool)
        offsets = {each.name: each.offset for each in self.plan.sends if each.kind == kind}
        for part in self.slices:
            if part.step in offsets and part.state == state:
                found[offsets[part.step] + part.start : offsets[part.step] + part.stop] = True
        return found

    def _unsent(self) -> tuple[State, str | None]:
        if self.plan.refusal:
            return "skipped", "Nothing was sent, because the file has errors"
        if self.ended and not self.run.params.dry_run:
            return "skipped", "The run ended before it was sent"
        return "pending", None
