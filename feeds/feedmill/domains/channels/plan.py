"""What a channel run has made and found, before anything is published."""

from collections.abc import Iterator
from datetime import UTC, datetime

import pyarrow as pa
from pydantic import Field

from feedmill.domains.catalog.entities import ATTRIBUTES
from feedmill.domains.channels.batch_file import append, new_file, stored_batches
from feedmill.domains.channels.channel import HIDDEN
from feedmill.domains.channels.items import ItemReader
from feedmill.domains.channels.params import ChannelParams
from feedmill.domains.channels.publications import CamelModel, Edition
from feedmill.domains.channels.rows import PROBLEM_COLUMNS, RowBuilder
from feedmill.domains.channels.writing import checksum, write_file
from feedmill.domains.records import RecordBrowser
from feedmill.engine.feed import Hold, Run
from feedmill.engine.mapping.headers import fold, nearest
from feedmill.formats.csv.writer import csv_bytes
from feedmill.formats.output import Heading, OutputTable
from feedmill.model.entity import KEY
from feedmill.model.errors import BadInput
from feedmill.stores.files import files

ChannelRun = Run[ChannelParams]


class Cause(CamelModel):
    """One reason for which items are left out."""

    column: str
    advice: str
    # The message of its first item.
    example: str
    count: int = 0


class ChannelPlan(CamelModel):
    edition: Edition
    # False for a run that only makes a file.
    publishes: bool = True
    # Whether `deliverTo` gets the file.
    delivers: bool = True
    left_out: int = 0
    inactive: int = 0
    filtered: int = 0
    # The commonest first.
    causes: list[Cause] = Field(default=[])
    # The number of rows by action.
    changes: dict[str, int] = Field(default={})
    holds: list[Hold] = Field(default=[])
    warnings: list[str] = Field(default=[])

    @classmethod
    def load(cls, run: ChannelRun) -> "ChannelPlan":
        return cls.model_validate_json(files().read(run.key("channel.json")))

    def save(self, run: ChannelRun) -> None:
        files().write(run.key("channel.json"), self.model_dump_json().encode())


def problems_key(run: ChannelRun) -> str:
    return run.key("problems.batches")


def error_file_key(run: ChannelRun) -> str:
    return run.key("left_out.csv")


def make_file(run: ChannelRun, published: Edition | None = None) -> ChannelPlan:
    """Read the catalog once into a file of rows, and write the channel's file from that."""
    params, started = run.params, datetime.now(UTC)
    reader = ItemReader(RecordBrowser(run.tenant, params.catalog_id).view, params, params.channel)
    builder, channel = RowBuilder(params), params.declaration
    # For each column in the order of first use, whether any row fills it.
    used = {name: bool(each.if_blank) for name, each in builder.fields.items()}
    used |= {name: True for name in channel.lasting_columns if published and name in published.columns}
    causes: dict[tuple[str, str], Cause] = {}
    count = size = 0
    with (
        new_file(rows_key := run.key("rows.batches")) as saved,
        new_file(problems_key(run)) as saved_problems,
    ):
        for items in reader:
            rows, problems = builder.build(items)
            filled = {name: cells for name, cells in rows.items() if cells.null_count < len(cells)}
            used |= {name: used.get(name) or name in filled for name in rows if name not in HIDDEN}
            append(saved, filled | {name: rows[name] for name in HIDDEN})
            count, size = count + len(rows[KEY]), size + sum(cells.nbytes for cells in filled.values())
            append(saved_problems, problems)
            grouped = pa.table(problems).group_by(["column", "cause"], use_threads=False)
            for each in grouped.aggregate([("message", "first"), ("skuId", "count")]).to_pylist():
                first = Cause(column=each["column"], advice=each["cause"], example=each["message_first"])
                causes.setdefault((first.column, first.advice), first).count += each["skuId_count"]
    if builder.written:
        _check_price_list(reader, published)
    names = [name for name in used if channel.empty_columns or used[name]] or list(used)
    headings = list(map(builder.heading, channel.order(names)))
    stem = f"{run.prefix or run.key()}/{channel.name}"
    key = write_file(params, headings, lambda: stored_batches(rows_key), stem)
    if causes:
        _write_error_file(run)
    edition = Edition(
        run_request_id=run.id,
        as_of=started,
        file_key=key,
        rows_key=rows_key,
        sha256=checksum(key),
        rows=count,
        row_bytes=size,
        items=builder.written,
        columns=names,
        identity=params.identity,
    )
    return ChannelPlan(
        edition=edition,
        left_out=builder.left_out,
        inactive=builder.inactive + builder.unlaunched,
        filtered=builder.filtered,
        causes=sorted(causes.values(), key=lambda cause: -cause.count),
        warnings=list(_warnings(reader, builder)),
    )


def _check_price_list(reader: ItemReader, published: Edition | None) -> None:
    """A mistyped id would publish the default prices. A list that was emptied must not keep its own up."""
    wanted, known = reader.params.price_list_id, reader.price_lists
    if wanted and wanted not in known and not (published and published.identity["priceListId"] == wanted):
        advice = nearest(wanted, known) or ". Import its prices first, or leave this out"
        raise BadInput(f"priceListId: There is no price list '{wanted}'{advice}")


def _write_error_file(run: ChannelRun) -> None:
    names = [name for name in PROBLEM_COLUMNS if name != "cause"]
    rows = (pa.table(each).select(names) for each in stored_batches(problems_key(run)))
    with new_file(error_file_key(run)) as file:
        file.writelines(csv_bytes(OutputTable("items", list(map(Heading, names)), rows)))


def _warnings(reader: ItemReader, builder: RowBuilder) -> Iterator[str]:
    params = reader.params
    if not builder.written:
        reasons = {"left out": builder.left_out, "not ACTIVE": builder.inactive, "filtered": builder.filtered}
        reasons["before their launchDate"] = builder.unlaunched
        why = ", ".join(f"{count:,} {reason}" for reason, count in reasons.items() if count)
        yield f"The file has no items: {why or f'the catalog {params.catalog_id!r} has no SKUs'}"
        return
    if builder.without_stock and not reader.has_stock:
        yield (
            "The inventory has no stock of this catalog, so items are listed as in stock unless the shop's "
            "export had them sold out. Import stock to keep their availability up to date"
        )
    elif builder.without_stock:
        yield f"Items with no stock position are listed as out of stock: {builder.without_stock:,}"
    if builder.unlaunched:
        yield f"Items are not listed before their launchDate: {builder.unlaunched:,}"
    yield from sorted(reader.warnings)
    if params.price_list_id and not reader.found_price_list:
        yield f"The price list '{params.price_list_id}' has none of these prices, so the default was used"
    if wanted := sorted(name.removeprefix("attr.") for name in builder.named if name.startswith("attr.")):
        known = reader.view.catalog.find(ATTRIBUTES, [])[KEY].to_pylist()
        for code in (code for code in wanted if fold(code) not in map(fold, known)):
            yield f"[attr.{code}] is always blank, since there is no such attribute{nearest(code, known)}"
