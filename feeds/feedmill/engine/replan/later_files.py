"""What newer files have stated. One that agrees with the store writes nothing, so the journal lacks it."""

from contextlib import suppress
from datetime import datetime

from feedmill.engine.feed import History
from feedmill.engine.plan.plan import Plan
from feedmill.model.arrow.cells import Column, Mask, filled
from feedmill.model.arrow.columns import locate
from feedmill.model.errors import NotFound


def stated_since(history: History, moment: datetime, entity: str, name: str, keys: Column) -> Mask:
    """The records that a file with newer data has listed, with a column for the field `name`."""
    unseen = filled(keys)
    for newer in history.files_since(moment):
        with suppress(NotFound):  # Its files have just expired.
            if name in (plan := Plan.load(newer)).stated.get(entity, ()):
                unseen &= locate(keys, plan.listed_keys(entity)) < 0
        if not unseen.any():
            break
    return filled(keys) & ~unseen
