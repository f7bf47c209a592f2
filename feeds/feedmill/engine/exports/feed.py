"""An export: lanes read one entity each, and a last slice writes them as one file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, cast

import pyarrow as pa
import pyarrow.compute as pc

from feedmill.engine.exports.extract import Extract, extract, leave_out, reunite
from feedmill.engine.exports.selection import ExportParams, filters, serves, sheets
from feedmill.engine.feed import Feed, Report, Run, Slice, Work
from feedmill.engine.schema import Schema
from feedmill.formats.write import Heading, Kind, Table, write_xlsx, write_zip
from feedmill.model.entity import KEY
from feedmill.stores.files import files

FILE = "file"
# Fewer records than this are read sooner than a lane starts.
LANE_RECORDS = 2000
Export = Run[ExportParams]


@dataclass(frozen=True, kw_only=True)
class ExportFeed(Feed[ExportParams]):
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
        return Work([*reads, Slice(1, FILE, 0, 1)], lanes=list(counts.values()).count(LANE_RECORDS))

    def apply(self, run: Export, part: Slice, failed: Sequence[Slice]) -> dict[str, int]:
        store, entities = self.schema.store(run), sheets(self.schema, run.params)
        if part.step != FILE:
            extract(run, self.schema[part.step], store.scan(self.schema[part.step], run.params.since))
            return {}
        extracts = {entity.name: Extract.open(run, entity) for entity in entities}
        # What has changed lately may well have a parent that has not.
        if run.params.since is None:
            reunite(extracts, self.schema, store)
        for each in filters(self.schema, run.params):
            found = store.find(each.entity, [each.field])
            unwanted = found[KEY].filter(~each.keeps(pc.fill_null(found[each.field], "")))
            leave_out(extracts, self.schema, store, each.entity, unwanted)

        counts = dict.fromkeys(extracts, 0)
        write = write_xlsx if run.params.format == "xlsx" else write_zip
        with files().writing(self._file(run)) as path:
            write((_table(each, run.params.export_config.locale, counts) for each in extracts.values()), path)
        return counts

    def report(self, run: Export, slices: Sequence[Slice]) -> Report:
        counts = next((part.counts for part in slices if part.step == FILE and part.state == "done"), None)
        total = sum((counts or {}).values())
        result = {"totalRecords": total, "successRecords": total, "failedRecords": 0, "skippedRecords": 0}
        if counts is None:
            return Report(result)
        files().delete(run.key("extract"))
        entities = {name: {"exported": count} for name, count in counts.items()}
        return Report(result | {"entities": entities, "warnings": []}, {"downloadUrl": self._file(run)})

    def describe(self) -> dict[str, Any]:
        return {"entities": [entity.describe() for entity in self.schema.entities]}

    def migrate(self) -> None:
        self.schema.migrate()

    def _file(self, run: Export) -> str:
        return run.key(f"{self.name}.{'xlsx' if run.params.format == 'xlsx' else 'zip'}")


def _table(found: Extract, locale: str | None, counts: dict[str, int]) -> Table:
    entity, names = found.entity, []
    for field in entity.columns:
        translations = sorted(name for name in found.listing.columns if name.startswith(f"{field.name}."))
        names += [
            field.name,
            *(each for each in translations if not locale or serves(each.partition(".")[2], locale)),
        ]

    def batches() -> Iterator[Any]:
        for page in found.pages(names):
            counts[entity.name] += len(page.pop(KEY))
            yield pa.record_batch(page)

    headings = [Heading(name, cast(Kind, entity.field(name).type.kind), name in entity.key) for name in names]
    return Table(entity.name, headings, batches())
