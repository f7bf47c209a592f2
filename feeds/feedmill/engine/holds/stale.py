"""The hold that keeps an old file from overwriting the data of a newer one."""

from contextlib import suppress
from typing import Any

import numpy as np

from feedmill.engine.feed import Hold, Run
from feedmill.engine.plan.plan import Plan
from feedmill.engine.validate.planner import Planner
from feedmill.model.arrow.cells import Column
from feedmill.model.arrow.columns import locate
from feedmill.model.entity import show_key
from feedmill.model.errors import NotFound


def stale_holds(run: Run[Any], planner: Planner) -> list[Hold]:
    """A hold if the run would change a record that a newer file listed or deleted. No limit turns it off."""
    changing = None
    for newer in run.history.newer_files():
        changing = changing or _changing(planner)
        with suppress(NotFound):  # Its files have just expired.
            plan = Plan.load(newer)
            for entity, keys in changing.items():
                if len(keys) and len(outdated := keys.filter(locate(keys, plan.listed_keys(entity)) >= 0)):
                    message = (
                        f"The run would change {len(outdated):,} {entity} with data of "
                        f"{run.as_of:%F %T} UTC, but run {newer.id} has applied newer data for them, "
                        f"of {newer.as_of:%F %T} UTC"
                    )
                    examples = show_key(outdated[:5]).to_pylist()
                    return [{"reason": "stale", "entity": entity, "message": message, "examples": examples}]
    return []


def _changing(planner: Planner) -> dict[str, Column]:
    """By entity, the keys of the records to write. An append-only record replaces nothing."""
    return {
        name: records.key.take(
            np.flatnonzero(records.going | records.kept & records.changed(*records.fields))
        )
        for name, records in planner.records.items()
        if not records.entity.append_only
    }
