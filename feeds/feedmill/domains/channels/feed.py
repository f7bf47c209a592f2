"""The channel export. Planning makes and compares the file, and the only slice publishes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, ClassVar, Literal

from pydantic import Field

from feedmill.domains.catalog.entities import PIM
from feedmill.domains.channels import publications, views
from feedmill.domains.channels.comparison import changes_key, compare
from feedmill.domains.channels.items import COLUMNS
from feedmill.domains.channels.params import SELECTION, ChannelParams
from feedmill.domains.channels.plan import ChannelPlan, ChannelRun, error_file_key, make_file, problems_key
from feedmill.domains.channels.publications import Edition, Publication
from feedmill.domains.channels.registry import CHANNELS
from feedmill.domains.inventory.entities import INVENTORY
from feedmill.engine.feed import Feed, Hold, Page, Report, Run, Slice, Work
from feedmill.engine.problems import EXAMPLES
from feedmill.engine.result import RunResult
from feedmill.model.errors import Conflict
from feedmill.stores.files import files

PUBLISH = Slice(0, "publish", 0, 1)


class ChannelResult(RunResult):
    """Its `..._records` count items. The other counts are the rows that differ from the published file."""

    channel: str
    inactive_items: int
    filtered_items: int
    error_causes: list[dict[str, Any]]
    # Whether this run's file went up at the job's address.
    published: bool
    dry_run: bool
    created: int = 0
    updated: int = 0
    deleted: int = 0
    unchanged: int = 0
    planned: dict[str, int] = Field(default={})
    entities: dict[str, dict[str, int]] = Field(default={})
    holds: list[Hold] = Field(default=[])


def _published(run: ChannelRun) -> Publication | None:
    return publications.find(publications.feed_id(run.tenant, *run.job)) if run.job else None


def _why_another_feed(run: ChannelRun, published: Edition) -> str | None:
    """Neither a Meta file nor a trial may appear where Google fetches, just because one run asked for it."""
    for name, value in published.identity.items():
        if name in run.overridden and value != run.params.identity[name]:
            return f"this run's {name} is not that of the job's feed. Change the job, or make another"
    may_differ = "publish" not in run.overridden and run.overridden.intersection(SELECTION)
    if may_differ and (names := run.params.departures_from(run.history.job_parameters())):
        return f"this run's {names[0]} is not the job's own. Change the job, or give the run publish=true"
    return None


def _half_written_hold(runs: Sequence[Run[Any]]) -> Hold:
    message = "An import has written only a part of its changes. Retry or undo it, and run this job again"
    examples = [f"Run {each.id} of {'/'.join(each.job or ())}" for each in runs[:EXAMPLES]]
    return Hold(reason="unfinished", message=message, examples=examples)


@dataclass(frozen=True, kw_only=True)
class ChannelFeed(Feed[ChannelParams]):
    direction: ClassVar[Literal["export"]] = "export"
    why_no_undo: ClassVar[str | None] = None

    def store_name(self, run: ChannelRun) -> str | None:
        """So that no channel is given half of an import. Only a one-off file or preview does not wait."""
        one_off = not run.params.publish and "publish" in run.overridden
        return None if one_off else PIM.store(run).name

    def second_store_name(self, run: ChannelRun) -> str | None:
        return INVENTORY.store(run).name if self.store_name(run) else None

    def plan(self, run: ChannelRun) -> Work:
        params = run.params
        published = _published(run) if params.publish else None
        unfinished = {other.id: other for other in run.history.half_written()}
        plan = make_file(run, published.current if published else None)
        plan.edition.unfinished_runs = list(unfinished)
        plan.publishes = params.publish and bool(run.job)
        if other := published and _why_another_feed(run, published.current):
            plan.publishes, published = False, None
            plan.warnings.append(f"The file was not published, because {other}")
        # Nor does a one-off file, which no hold has checked, go where the job delivers its own.
        if other or (not params.publish and "publish" in run.overridden):
            plan.delivers = "deliverTo" in run.overridden
        current = published.current if published else None
        plan.changes, holds, warnings = compare(current, plan.edition, run.key(), params)
        plan.warnings += warnings
        # Once such a file has been let through, holding the next one protects nothing.
        accepted = current.unfinished_runs if current else []
        if plan.delivers and (halves := [each for id, each in unfinished.items() if id not in accepted]):
            holds.append(_half_written_hold(halves))
        plan.holds = [] if params.approval == "never" else holds + params.holds
        return self._save(run, plan)

    def _save(self, run: ChannelRun, plan: ChannelPlan) -> Work:
        """With no slice, nothing is delivered either."""
        plan.save(run)
        if run.params.dry_run or plan.holds:
            return Work(holds=plan.holds)
        return Work([PUBLISH] if plan.delivers else [], lanes=0)

    def confirm(self, run: ChannelRun, shown: ChannelRun) -> Work:
        """What goes out is the very file that was shown."""
        plan = ChannelPlan.load(shown)
        self._refuse_if_newer(run, plan)
        if shown.id != run.id:
            plan.edition = _taken_over(run, plan.edition)
            for action in (action for action, count in plan.changes.items() if count):
                files().copy(changes_key(shown.key(), action), changes_key(run.key(), action))
            for key_of in (problems_key, error_file_key) if plan.causes else ():
                files().copy(key_of(shown), key_of(run))
        plan.holds = []
        return self._save(run, plan)

    def resume(self, run: ChannelRun, slices: Sequence[Slice]) -> Work | None:
        """A delivery that is tried again must not replace a newer one."""
        self._refuse_if_newer(run, ChannelPlan.load(run))
        return None

    def _refuse_if_newer(self, run: ChannelRun, plan: ChannelPlan) -> None:
        published = _published(run) if plan.publishes else None
        if published and published.current.run_request_id != run.id:
            publications.refuse_if_newer(published, plan.edition)

    def undo(self, run: ChannelRun, done: ChannelRun, slices: Sequence[Slice]) -> Work:
        """Publish the previous file again. Later runs that changed nothing do not stand in the way."""
        published, made = _published(run), ChannelPlan.load(done)
        went_up = made.publishes and any(part.state == "done" for part in slices)
        if not (published and went_up and published.current.sha256 == made.edition.sha256):
            later = f". That is the file of run {published.current.run_request_id}" if published else ""
            raise Conflict(f"This run's file is not the published one{later}", code="BATCH_UNDO_REFUSED")
        if not published.previous:
            raise Conflict(
                "This is the job's first file, so there is none to put back", code="BATCH_UNDO_REFUSED"
            )
        edition = _taken_over(run, published.previous)
        edition.as_of = datetime.now(UTC)
        changes, *_ = compare(published.current, edition, run.key(), run.params)
        return self._save(run, ChannelPlan(edition=edition, changes=changes))

    def apply(self, run: ChannelRun, part: Slice, failed: Sequence[Slice]) -> dict[str, int]:
        if (plan := ChannelPlan.load(run)).publishes and run.job:
            publications.publish(run.tenant, *run.job, plan.edition)
        return {}

    def report(self, run: ChannelRun, slices: Sequence[Slice]) -> Report:
        plan = ChannelPlan.load(run)
        result = ChannelResult(
            channel=plan.edition.identity["channel"],
            total_records=plan.edition.items + plan.left_out,
            failed_records=plan.left_out,
            inactive_items=plan.inactive,
            filtered_items=plan.filtered,
            error_causes=[{"entity": views.ENTITY} | cause.model_dump() for cause in plan.causes],
            warnings=plan.warnings,
            published=plan.publishes and any(part.state == "done" for part in slices),
            dry_run=run.params.dry_run,
        )
        if plan.publishes:
            result.planned = {f"{action}d": count for action, count in plan.changes.items()}
            counts = result.planned | {
                "unchanged": plan.edition.rows - plan.changes["create"] - plan.changes["update"]
            }
            counts = counts if result.published or result.dry_run else dict.fromkeys(counts, 0)
            result = result.model_copy(update=counts | {"entities": {views.ENTITY: counts}})
        if plan.holds:
            result.holds = plan.holds
        errors = {"errorFileUrl": error_file_key(run)} if plan.causes else {}
        return Report(result, {"downloadUrl": plan.edition.file_key} | errors)

    def errors(self, run: ChannelRun, page: int, size: int, cause: int | None = None) -> Page:
        return views.errors_page(run, page, size, cause)

    def changes(
        self, run: ChannelRun, page: int, size: int, entity: str | None = None, action: str | None = None
    ) -> Page:
        return views.changes_page(run, page, size, entity, action)

    def changes_file(self, run: ChannelRun, entity: str | None = None, action: str | None = None) -> str:
        return views.changes_file(run, entity, action)

    def describe(self) -> dict[str, Any]:
        channels = [
            {
                "name": channel.name,
                "title": channel.title,
                "formats": channel.formats,
                "fields": [
                    {"name": each.name, "formula": each.formula, "required": bool(each.if_blank)}
                    for each in channel.fields
                ],
            }
            for channel in CHANNELS.values()
        ]
        return {"channels": channels, "itemColumns": list(COLUMNS)}


def _taken_over(run: ChannelRun, edition: Edition) -> Edition:
    """The edition as this run's own, since the other's files may expire first."""
    return edition.copied(run.prefix or run.key(), run.key()).model_copy(update={"run_request_id": run.id})


CHANNEL_EXPORT = ChannelFeed(
    job_type="CHANNEL_EXPORT",
    batch_id="channel-export",
    name="channel",
    title="Channel feed",
    doc="Writes the catalog as a feed for Google, Meta, a shop or any other channel, and publishes it.",
    service_type="channel-export",
    params=ChannelParams,
    max_lanes=1,
    parallel=True,
)
