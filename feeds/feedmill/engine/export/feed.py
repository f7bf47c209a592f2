"""An export: lanes read one entity each, and a last slice writes them as one file."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, cast

import pyarrow as pa
import pyarrow.compute as pc

from feedmill.engine.export.extract import Extract, add_missing_parents, extract, leave_out
from feedmill.engine.export.selection import ExportParams, filters, serves, sheets
from feedmill.engine.feed import Feed, Report, Run, Slice, Work
from feedmill.engine.result import RunResult
from feedmill.engine.schema import Schema
from feedmill.formats.output import Heading, Kind, OutputTable
from feedmill.formats.xlsx.writer import write_xlsx
from feedmill.formats.zip.writer import write_zip
from feedmill.model.arrow.cells import join
from feedmill.model.entity import KEY, UNREADABLE, show_key
from feedmill.stores.files import files

FILE = "file"
# How many records with an unreadable value the warnings name.
NAMED = 100
# Reading fewer records than this takes less time than starting a lane.
LANE_RECORDS = 2000
Export = Run[ExportParams]


class ExportResult(RunResult):
    entities: dict[str, dict[Literal["exported"], int]]


@dataclass(frozen=True, kw_only=True)
class ExportFeed(Feed[ExportParams]):
    """Exports the records of a schema as a file that imports back unchanged."""

    schema: Schema

    direction: ClassVar[Literal["export"]] = "export"

    def plan(self, run: Export) -> Work:
        entities, store = sheets(self.schema, run.params), self.schema.store(run)
        filters(self.schema, run.params)  # refuses a bad one before anything is read
        # Counting them all would take a third as long as reading them.
        counts = {entity.name: store.count(entity, run.params.since, LANE_RECORDS) for entity in entities}
        reads = [
            Slice(0, name, 0, 1) for name in sorted(counts, key=lambda name: -counts[name]) if counts[name]
        ]
        # With one large entity, a lane would be no quicker than this task, and takes time to start.
        lanes = list(counts.values()).count(LANE_RECORDS)
        return Work([*reads, Slice(1, FILE, 0, 1)], lanes=lanes if lanes > 1 else 0)

    def apply(self, run: Export, part: Slice, failed: Sequence[Slice]) -> dict[str, int]:
        store, entities = self.schema.store(run), sheets(self.schema, run.params)
        if part.step != FILE:
            extract(run, self.schema[part.step], store.scan(self.schema[part.step], run.params.since))
            return {}
        extracts = {entity.name: Extract.open(run, entity) for entity in entities}
        # An export of recent changes leaves out unchanged parents on purpose.
        if run.params.since is None:
            add_missing_parents(extracts, self.schema, store)
        for each in filters(self.schema, run.params):
            found = store.find(each.entity, [each.field])
            unwanted = found[KEY].filter(~each.keeps(pc.fill_null(found[each.field], "")))
            leave_out(extracts, self.schema, store, each.entity, unwanted)

        counts = dict.fromkeys(extracts, 0)
        write = write_xlsx if run.params.format == "xlsx" else write_zip
        with files().writing(self._file(run)) as path:
            write((_table(each, run.params, counts) for each in extracts.values()), path)
        unreadable = [message for each in extracts.values() for message in _unreadable(each)]
        if not unreadable:
            return counts
        more = [f"{len(unreadable) - NAMED:,} more records have such values"] * (len(unreadable) > NAMED)
        files().write(run.key("unreadable.json"), json.dumps(unreadable[:NAMED] + more).encode())
        return counts | {UNREADABLE: len(unreadable)}

    def report(self, run: Export, slices: Sequence[Slice]) -> Report:
        counts = next((part.counts for part in slices if part.step == FILE and part.state == "done"), None)
        if counts is None:
            return Report(RunResult())
        files().delete(run.key("extract"))
        exported = dict(counts)
        failed = exported.pop(UNREADABLE, 0)
        total = sum(exported.values())
        warnings = json.loads(files().read(run.key("unreadable.json"))) if failed else []
        result = ExportResult(
            total_records=total,
            failed_records=failed,
            entities={name: {"exported": count} for name, count in exported.items()},
            warnings=warnings + run.params.export_config.warnings() + ([] if total else self._why_empty(run)),
        )
        return Report(result, {"downloadUrl": self._file(run)})

    def _why_empty(self, run: Export) -> list[str]:
        """An export of changes may well be empty. Otherwise a name was probably mistyped."""
        store = self.schema.store(run)
        if any(store.count(entity, limit=1) for entity in self.schema.entities):
            filtered = run.params.export_config.filters and not run.params.since
            return ["The export is empty, because no record matches its filters"] if filtered else []
        return [f"The export is empty, because {run.params.why_empty(self.name)}"]

    def describe(self) -> dict[str, Any]:
        return {"entities": [entity.describe() for entity in self.schema.entities]}

    def migrate(self) -> None:
        self.schema.migrate()

    def _file(self, run: Export) -> str:
        name = f"{self.name}-{run.backfill_of:%Y-%m-%d-%H%M}" if run.backfill_of else self.name
        return f"{run.prefix or run.key()}/{name}.{'xlsx' if run.params.format == 'xlsx' else 'zip'}"


def _unreadable(found: Extract) -> Iterator[str]:
    """A warning for each record that is exported with a blank in place of a value."""
    for page in found.pages([UNREADABLE]) if UNREADABLE in found.index.columns else ():
        name = join(f"{found.entity.label} '", show_key(page[KEY]), "'")
        why = ": another application has stored a value there that cannot be read"
        yield from join(name, " was exported without its ", page[UNREADABLE], why).drop_null().to_pylist()


def _table(found: Extract, params: ExportParams, counts: dict[str, int]) -> OutputTable:
    entity, locale, names = found.entity, params.export_config.locale, []
    for field in entity.columns:
        translations = sorted(name for name in found.index.columns if name.startswith(f"{field.name}."))
        names.append(field.name)
        names += [each for each in translations if not locale or serves(each.partition(".")[2], locale)]
    headings = [Heading(name, cast(Kind, entity.field(name).type.kind)) for name in names]

    def batches() -> Iterator[pa.RecordBatch]:
        for page in found.pages(names):
            counts[entity.name] += len(page.pop(KEY))
            yield pa.record_batch(page)

    return OutputTable(entity.name, headings, batches())
