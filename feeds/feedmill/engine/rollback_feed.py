"""A rollback: an import whose rows come from the journal."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, ClassVar, cast

from pydantic import AfterValidator, AwareDatetime, Field

from feedmill.engine.feed import Work
from feedmill.engine.fileless import FilelessParams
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
    """Like an undo, it meets no hold limits. It waits for approval only if `approval` asks for that."""

    direction: ClassVar[Any] = "rollback"

    def plan(self, run: Import) -> Work:
        params = cast(RollbackParams, run.params)
        plan, planner = plan_rollback(run, params.to, self.schema)
        plan.holds = params.holds
        return self.finish(run, with_steps(plan, planner, shown=params.dry_run or bool(plan.holds)))
