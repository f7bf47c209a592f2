"""A rollback: an import whose rows come from the journal."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, ClassVar, cast

from pydantic import AfterValidator, AwareDatetime, Field

from feedmill.engine.feed import Work
from feedmill.engine.fileless import FilelessParams
from feedmill.engine.holds.limits import add_holds, measure_changes
from feedmill.engine.importing import Import, ImportFeed
from feedmill.engine.partitions.joining import with_steps
from feedmill.engine.replan.rollback import plan_rollback


def _past(moment: datetime) -> datetime:
    if moment > datetime.now(UTC):
        raise ValueError("This time is in the future. Check its offset from UTC")
    return moment


class RollbackParams(FilelessParams):
    to: Annotated[AwareDatetime, AfterValidator(_past)] = Field(
        description="What runs have written since this time is taken back."
    )


@dataclass(frozen=True, kw_only=True)
class RollbackFeed(ImportFeed):
    """Of the hold limits it meets only that on deletes, since a mistyped time can empty a store."""

    direction: ClassVar[Any] = "rollback"

    def plan(self, run: Import) -> Work:
        params = cast(RollbackParams, run.params)
        plan, planner = plan_rollback(run, params.to, self.schema)
        # With `never`, only deletes are measured. A ledger's entries are reversed, and not lost.
        deletes = measure_changes(planner, params.model_copy(update={"approval": "never"}))
        losses = [each for each in deletes if not self.schema[each.limit.entity].append_only]
        add_holds(plan, losses, run, self.schema)
        # Taking back what was created does not count against the files of the coming week.
        plan.shrinkage = {}
        return self.finish(run, with_steps(plan, planner, shown=params.dry_run or bool(plan.holds)))
