"""The import of linked objects: raw records become objects and links, which go to their services."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from feedmill.connectors.connections import granted
from feedmill.domains.objects.graph import Graph
from feedmill.domains.objects.plan import TABLES, ObjectPlan
from feedmill.domains.objects.resubmission import earlier_runs, senders
from feedmill.domains.objects.sending import MAX_BATCH, ObjectParams, send
from feedmill.domains.objects.states import Items, items, tally
from feedmill.domains.objects.tables import tables
from feedmill.domains.objects.types import columns, object_types, own_format
from feedmill.domains.objects.views import ItemViews
from feedmill.engine.feed import Page, Report, Run, Slice, Work, cut
from feedmill.engine.file_feed import FileFeed
from feedmill.engine.mapping.headers import fold, nearest
from feedmill.engine.mapping.mapped_file import MappedFile
from feedmill.engine.mapping.mapper import map_file
from feedmill.engine.mapping.profile import folded
from feedmill.engine.mapping.profile_registry import Layout
from feedmill.engine.problems import origins
from feedmill.engine.report.changes import change_item
from feedmill.engine.report.counts import COUNTS, EntityCounts, ImportResult, import_report
from feedmill.engine.report.saved_source import save_source
from feedmill.formats.input_file import Knows
from feedmill.formats.sheet import Source
from feedmill.model.arrow.cells import mask
from feedmill.model.entity import Entity
from feedmill.model.errors import BadInput, Conflict, Refused
from feedmill.settings import settings
from feedmill.stores.files import files

Import = Run[ObjectParams]


class ObjectResult(ImportResult):
    stage: str = "complete"
    # How many are in each state.
    objects: dict[str, int] = Field(default_factory=dict)
    links: dict[str, int] = Field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class ObjectFeed(FileFeed[ObjectParams]):
    """Imports a file of linked objects. Its plan is sent to outside services, and not written to a store."""

    why_no_undo: ClassVar[str | None] = (
        "the objects belong to outside services, which are never asked to delete"
    )

    def targets(self, tenant: str) -> Sequence[Entity]:
        return [kind.entity(name) for name, kind in object_types(tenant).items()]

    def knows(self, run: Import) -> Knows:
        known = folded(columns(object_types(run.tenant)))
        return lambda header: fold(header) in known

    def recognise(self, run: Import, source: Source) -> dict[int, Layout]:
        types = object_types(run.tenant)
        return {
            at: found for at, sheet in enumerate(source.sheets) if (found := own_format(sheet.headers, types))
        }

    def start_mapping(self, run: Import, source: Source) -> MappedFile:
        entities = self.targets(run.tenant)
        return MappedFile(source.sheets, self.name, entities, entities, None, run.params)

    def plan(self, run: Import) -> Work:
        if not (types := object_types(run.tenant)):
            raise BadInput("There are no object types yet. Declare each with PUT /v1/object-types/{type}")
        intake = self.intake(run)
        source, found = intake.source, self.start_mapping(run, intake.source)
        if not intake.formats:
            known = columns(types)
            listed = ", ".join(f"'{name}'{nearest(name, known)}" for name in source.sheets[0].headers[:20])
            raise BadInput(
                f"No column is named <type>.<field> after an object type. Unknown columns: {listed}"
            )
        mapped = map_file(found, intake.formats)
        earlier = earlier_runs(run, source, mapped.warnings)
        graph, rows = Graph(types, found.problems, earlier, mapped.warnings), []
        graph.problems.add_broken_rows(source, sorted(mapped.sheets))
        for at in sorted(mapped.sheets):
            sheet = source.sheets[at]
            origin = origins(at, sheet.rows)
            cells = {str(place): each.text for place, each in enumerate(sheet.columns)}
            rows.append(pa.table({"origin": origin, "lineage": earlier.lineage(origin)} | cells))
        for name in types:
            if drafts := [each for each in mapped.drafts if each.entity.name == name]:
                graph.add_objects(name, drafts)
        graph.add_links()
        kept, sends = tables(graph)
        for name in dict.fromkeys(each.service for each in sends):
            granted(name, run.tenant)

        if not settings().base_url:
            graph.warnings.append("CALLBACK_BASE_URL is not set, so services must answer at once")
        kept |= {"checked": graph.problems.table(), "rows": pa.concat_tables(rows, promote_options="default")}
        plan = self.new_plan(run, intake, mapped, kept["checked"], graph.warnings, ObjectPlan)
        self.judge_problems(run, plan, kept["checked"], source)
        plan.types, plan.sends, plan.first, plan.earlier = types, sends, earlier.first, earlier.runs
        plan.headers = [sheet.headers for sheet in source.sheets]
        plan.holds += [] if plan.refusal else run.params.holds
        for name, table in kept.items():
            plan.write(name, table)
        save_source(plan, source)
        return self._finish(run, plan)

    def confirm(self, run: Import, shown: Import) -> Work:
        old = self.to_approve(shown, ObjectPlan)
        first = old.first or shown.id
        if since := [each for each in senders(run, first) if each not in old.earlier]:
            raise Conflict(f"This plan cannot be approved: run {since[0]} has since sent rows of its file")
        plan = old.model_copy(update={"folder": ObjectPlan.new_folder(run), "first": first, "holds": []})
        for name in TABLES:
            files().copy(f"{old.folder}/{name}.parquet", f"{plan.folder}/{name}.parquet")
        self.keep_source(run, plan)
        self.keep_problems(run, plan, plan.read("checked"))
        return self._finish(run, plan)

    def _finish(self, run: Import, plan: ObjectPlan) -> Work:
        slices: list[Slice] = []
        for each in plan.sends:
            stage = int(each.kind == "links")
            slices += cut(stage, each.name, each.records, run.params.chunk_size, MAX_BATCH)
        lanes = sum(each.records for each in plan.sends) // (2 * MAX_BATCH)
        return self.save_plan(run, plan, Work(slices, lanes))

    def apply(self, run: Import, part: Slice, failed: Sequence[Slice]) -> dict[str, int]:
        send(run, ObjectPlan.load(run), part)
        return {}

    def look(self, run: Import, slices: Sequence[Slice] = (), *, ended: bool = True) -> ItemViews:
        plan = ObjectPlan.load(run)
        return ItemViews(plan, items(run, plan, slices, ended=ended))

    def report(self, run: Import, slices: Sequence[Slice]) -> Report:
        looked = self.look(run, slices)
        plan, found, problems = looked.plan, looked.items, looked.problems()
        # Each report lists the problems anew, since a retry may have brought more answers.
        if not problems.equals(plan.read("problems")):
            self.keep_problems(run, plan, problems)
            plan.save(run)
        dry_run = run.params.dry_run and not plan.refusal
        skipped = 0 if dry_run else len(looked.unfinished(problems))
        entities = {} if plan.refusal else _counts(found)
        result = ObjectResult.of(plan, entities, skipped, dry_run=run.params.dry_run)
        result.objects, result.links = tally(found.objects), tally(found.links)
        result.stage = "error" if plan.refusal or skipped else "complete"
        if plan.refusal:
            return import_report(plan, result)
        if plan.holds:
            result.planned = {"created": sum(each.records for each in plan.sends), "updated": 0, "deleted": 0}
            result.stage = "complete" if dry_run else "processingObjects"
        elif skipped:
            result.message = (
                f"{skipped:,} good rows are unfinished. Retry the run: a new one would create objects twice."
            )
        elif plan.sends and plan.failed_rows and not result.created:
            result.stage = "error"
            failure = Refused(f"The services created nothing. {plan.causes[0]['example']}")
            return replace(import_report(plan, result), failure=failure)
        return import_report(plan, result)

    def changes(
        self, run: Import, page: int, size: int, entity: str | None = None, action: str | None = None
    ) -> Page:
        plan = ObjectPlan.load(run)
        sends = [each for each in plan.sends if each.kind == "objects" and entity in (None, each.object_type)]
        if not sends or action not in (None, "create"):
            return Page()
        start, total = sends[0].offset + (page - 1) * size, sum(each.records for each in sends)
        found = []
        for row in plan.read("objects", start, min(start + size, sends[0].offset + total)).to_pylist():
            fields = [(name, None, value) for name, value in plan.fields(row["type"], row).items()]
            key = {"referenceId": row["referenceId"]}
            found.append(change_item(plan, row["type"], "create", key, row["origin"], fields))
        return Page(found, total)


def _counts(found: Items) -> EntityCounts:
    """By type. In a dry run, what is pending counts as created."""
    entities: EntityCounts = {}
    links = pa.repeat("links", len(found.links["state"]))
    for table, names in ((found.objects, found.objects["type"]), (found.links, links)):
        sound = mask(pc.is_in(table["state"], pa.array(["done", "pending"])))
        existing = mask(table["existing"])
        for count, where in (("created", sound & ~existing), ("unchanged", sound & existing)):
            for each in pc.value_counts(names.filter(where)).to_pylist():
                entities.setdefault(each["values"], dict.fromkeys(COUNTS, 0))[count] = each["counts"]
    return entities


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
