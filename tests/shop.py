"""Runs feeds in this process against the real stores, without the run lifecycle around them."""

import csv
import io
import uuid
from dataclasses import dataclass, replace

import openpyxl
import pyarrow as pa

from feedmill.domains import feeds
from feedmill.engine.feed import Report, Run, Work
from feedmill.model.entity import KEY, OWNERSHIP
from feedmill.stores.files import files


def workbook(**sheets):
    """A workbook's bytes, from each sheet's CSV text or list of rows."""
    book = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in csv.reader(io.StringIO(rows)) if isinstance(rows, str) else rows:
            sheet.append([None if cell == "" else cell for cell in row])
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


@dataclass
class Done:
    feed: object
    run: Run
    work: Work
    slices: list
    report: Report

    def __getitem__(self, name):
        return self.report.result.to_json()[name]

    @property
    def counts(self):
        """The record counts that are not zero."""
        return {
            name: self[name]
            for name in ("created", "updated", "unchanged", "deleted", "conflicts")
            if self[name]
        }

    @property
    def errors(self):
        return [
            (each["row"], f"{each['column']}: {each['message']}")
            for each in self.feed.errors(self.run, 1, 10_000).items
        ]

    def file(self, field="errorFileUrl"):
        return files().read(self.report.files[field])


class Shop:
    """One tenant, using one feed unless told otherwise."""

    def __init__(self, tenant, job_type="CATALOG_IMPORT"):
        self.tenant, self.feed = tenant, feeds()[job_type]

    def new_run(self, feed, params, **options):
        return Run(
            str(uuid.uuid4()),
            self.tenant,
            feed.params.model_validate({"fileUrl": "given"} | params),
            **options,
        )

    def plan(
        self, content=None, /, *, name=None, feed=None, threshold=100, strict=False, sheets=None, **params
    ):
        feed = feeds()[feed] if feed else self.feed
        run = self.new_run(feed, params, error_threshold=threshold, strict=strict)
        content = workbook(**sheets) if sheets else content
        if content is not None:
            run = replace(
                run, file=run.key(name or ("catalog.csv" if isinstance(content, str) else "catalog.xlsx"))
            )
            files().write(run.file, content.encode() if isinstance(content, str) else content)
        return feed, run, feed.plan(run)

    def apply(self, feed, run, work):
        slices = [replace(part, state="done", counts=feed.apply(run, part, [])) for part in work.slices]
        return Done(feed, run, work, slices, feed.report(run, slices))

    def send(self, content=None, /, **options):
        return self.apply(*self.plan(content, **{"approval": "never"} | options))

    def approve(self, done):
        run = self.new_run(done.feed, {}) if done.run.params.dry_run else done.run
        return self.apply(done.feed, run, done.feed.confirm(run, done.run))

    def undo(self, done, **params):
        run = self.new_run(done.feed, params)
        return self.apply(done.feed, run, done.feed.undo(run, done.run, done.slices))

    def stored(self, name, **params):
        """An entity's records by key, each without its blank fields. Key parts are joined by `/`."""
        schema = self.feed.schema
        found = schema.store(self.new_run(self.feed, params)).find(schema[name], None)
        return {
            row.pop(KEY).replace("\x1f", "/"): {
                field: value for field, value in row.items() if value is not None and field != OWNERSHIP
            }
            for row in pa.table(found).to_pylist()
        }

    def keys(self, name):
        schema = self.feed.schema
        found = schema.store(self.new_run(self.feed, {})).find(schema[name], [])
        return [key.split("\x1f") for key in sorted(found[KEY].to_pylist())]

    def everything(self):
        return {
            entity.name: found for entity in self.feed.schema.entities if (found := self.stored(entity.name))
        }
