"""An export: lanes read one entity each, and a last slice writes them as one file."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, ClassVar, Literal, cast

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from feedmill.engine.extract import Extract, extract, leave_out, reunite
from feedmill.engine.feed import Feed, Params, Report, Run, Slice, Work
from feedmill.engine.headers import entity_named
from feedmill.engine.params import AnyCase, Locale, Names
from feedmill.engine.parse import parse_cells
from feedmill.engine.schema import Schema
from feedmill.formats.write import Heading, Kind, Table, write_xlsx, write_zip
from feedmill.model.cells import Cells, Column, Spelling
from feedmill.model.columns import locate
from feedmill.model.entity import KEY, Entity
from feedmill.model.errors import BadInput
from feedmill.stores.files import files

FILE = "file"
# Fewer records than this are read sooner than a lane starts.
LANE_RECORDS = 2000
Wanted = str | int | float | bool | list[str | int | float | bool]


class ExportConfig(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, extra="forbid", frozen=True)

    sheets: Names | None = Field(default=None, description="The entities to export; by default all.")
    locale: Locale | None = Field(default=None, description="Leave out the translations of other locales.")
    only_attributes: Names | None = Field(default=None, description="Leave out other attributes.")
    filters: dict[str, Wanted | dict[str, Wanted]] = Field(
        default_factory=dict,
        description="Values to keep, by column of the first sheet that has it, or by entity and then column. "
        "What refers to a record that is left out is left out too.",
    )


def _utc(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


class ExportParams(Params):
    format: Annotated[Literal["xlsx", "csv"], AnyCase] = Field(
        default="xlsx", description="`csv` gives a zip with a file for each entity."
    )
    since: Annotated[datetime, AfterValidator(_utc)] | None = Field(
        default=None, description="Only records created or changed from this time on."
    )
    entity_extraction_order: Names | None = Field(default=None, description="The order of the sheets.")
    export_config: ExportConfig = ExportConfig()


Export = Run[ExportParams]


@dataclass(frozen=True, kw_only=True)
class ExportFeed(Feed[ExportParams]):
    schema: Schema

    direction: ClassVar[Literal["export"]] = "export"

    def plan(self, run: Export) -> Work:
        entities, store = self._entities(run.params), self.schema.store(run)
        list(self._filters(run.params, entities))  # refuses a bad one before anything is read
        # Counting them all would take a third as long as reading them.
        counts = {entity.name: store.count(entity, run.params.since, LANE_RECORDS) for entity in entities}
        reads = [
            Slice(0, name, 0, 1) for name in sorted(counts, key=lambda name: -counts[name]) if counts[name]
        ]
        return Work([*reads, Slice(1, FILE, 0, 1)], lanes=list(counts.values()).count(LANE_RECORDS))

    def apply(self, run: Export, part: Slice, failed: Sequence[Slice]) -> dict[str, int]:
        store, entities = self.schema.store(run), self._entities(run.params)
        if part.step != FILE:
            extract(run, self.schema[part.step], store.scan(self.schema[part.step], run.params.since))
            return {}
        extracts = {entity.name: Extract.open(run, entity) for entity in entities}
        # What has changed lately may well have a parent that has not.
        if run.params.since is None:
            reunite(extracts, self.schema, store)
        for entity, name, wanted in self._filters(run.params, entities):
            found = store.find(entity, [name])
            values = pc.fill_null(found[name], "")
            if name == "locale" and (locale := run.params.export_config.locale):
                wanted = pa.array(
                    [each for each in values.unique().to_pylist() if _serves(each, locale)], pa.string()
                )
            leave_out(extracts, self.schema, store, entity, found[KEY].filter(locate(values, wanted) < 0))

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

    def _entity(self, name: str, parameter: str) -> Entity:
        if entity := entity_named(self.schema.entities, name):
            return entity
        raise BadInput(
            f"{parameter}: '{name}' is not one of {', '.join(each.name for each in self.schema.entities)}"
        )

    def _entities(self, params: ExportParams) -> list[Entity]:
        """An order on its own also says which sheets there are."""
        order = [self._entity(name, "entityExtractionOrder") for name in params.entity_extraction_order or ()]
        sheets = [self._entity(name, "exportConfig.sheets") for name in params.export_config.sheets or ()]
        chosen = sheets or order or self.schema.entities
        return [entity for entity in dict.fromkeys([*order, *self.schema.entities]) if entity in chosen]

    def _filters(self, params: ExportParams, entities: list[Entity]) -> Iterator[tuple[Entity, str, Column]]:
        """Each entity and field with the values to keep, among which a blank is empty text."""
        config = params.export_config
        for name, wanted in config.filters.items():
            among = (
                [self._entity(name, "exportConfig.filters")]
                if isinstance(wanted, dict)
                else self.schema.entities
            )
            for column, values in wanted.items() if isinstance(wanted, dict) else [(name, wanted)]:
                entity = next(
                    (
                        each
                        for each in sorted(among, key=lambda each: each not in entities)
                        if each.has(column)
                    ),
                    None,
                )
                if entity is None:
                    raise BadInput(f"exportConfig.filters: no entity has the column '{column}'")
                yield entity, column, _canonical(entity, column, values)
        for entity in entities:
            if config.only_attributes and entity.has("attributeCode"):
                yield entity, "attributeCode", pa.array(config.only_attributes)
            if config.locale and entity.has("locale"):
                yield entity, "locale", pa.array([config.locale])


def _serves(tag: str, locale: str) -> bool:
    """`fr` and `fr-FR` each take the other's translations, and all take what has no locale."""
    return not tag or f"{tag}-".startswith(f"{locale}-") or locale.startswith(f"{tag}-")


def _canonical(entity: Entity, column: str, wanted: Wanted) -> Column:
    values = wanted if isinstance(wanted, list) else [wanted]
    texts = pa.array([each if isinstance(each, str) else json.dumps(each) for each in values], pa.string())
    parsed = parse_cells(entity.field(column).type, Cells(texts), Spelling())
    if parsed.problems is not None:
        raise BadInput(f"exportConfig.filters.{column}: {parsed.problems.drop_null()[0]}")
    return pc.fill_null(parsed.values, "")


def _table(found: Extract, locale: str | None, counts: dict[str, int]) -> Table:
    entity, names = found.entity, []
    for field in entity.columns:
        translations = sorted(name for name in found.listing.columns if name.startswith(f"{field.name}."))
        names += [
            field.name,
            *(each for each in translations if not locale or _serves(each.partition(".")[2], locale)),
        ]

    def batches() -> Iterator[Any]:
        for page in found.pages(names):
            counts[entity.name] += len(page.pop(KEY))
            yield pa.record_batch(page)

    headings = [Heading(name, cast(Kind, entity.field(name).type.kind), name in entity.key) for name in names]
    return Table(entity.name, headings, batches())
