"""What an export is asked for: which sheets, records and translations."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from feedmill.engine.feed import Params
from feedmill.engine.mapping.headers import require_entity, slip
from feedmill.engine.params import AnyCase, Locale, Names
from feedmill.engine.schema import Schema
from feedmill.engine.validate.parse import parse_cells
from feedmill.model.arrow.cells import Cells, Column, FileConventions, Mask
from feedmill.model.arrow.columns import locate
from feedmill.model.entity import Entity
from feedmill.model.errors import BadInput
from feedmill.model.types import TextList

Wanted = str | int | float | bool | list[str | int | float | bool]


class ExportConfig(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, extra="allow", frozen=True)

    sheets: Names | None = Field(default=None, description="The entities to export; by default all.")
    locale: Locale | None = Field(default=None, description="Leave out the translations of other locales.")
    filters: dict[str, Wanted | dict[str, Wanted]] = Field(
        default_factory=dict,
        description="Values to keep, by column of the first sheet that has it, or by entity and then column. "
        "What refers to a record that is left out is left out too.",
    )

    @model_validator(mode="after")
    def _without_slips(self) -> Self:
        """Other keys are allowed, but an ignored `filter` would export what was to be left out."""
        known = [str(field.alias) for field in type(self).model_fields.values()]
        if why := slip(self.model_extra or (), known):
            raise ValueError(why)
        return self

    def everywhere(self) -> dict[str, list[str]]:
        """Values to keep, by column, in every exported entity that has the column."""
        return {}

    def warnings(self) -> list[str]:
        return [f"exportConfig.{name} is not known, and had no effect" for name in self.model_extra or ()]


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

    def why_empty(self, feed_name: str) -> str:
        """Ends the warning for an export from a store without records."""
        return f"the {feed_name} has no records"


def sheets(schema: Schema, params: ExportParams) -> list[Entity]:
    """An order on its own also says which sheets there are."""
    entity = partial(require_entity, schema.entities)
    order = [entity(name, "entityExtractionOrder") for name in params.entity_extraction_order or ()]
    named = [entity(name, "exportConfig.sheets") for name in params.export_config.sheets or ()]
    chosen = named or order or schema.entities
    return [each for each in dict.fromkeys([*order, *schema.entities]) if each in chosen]


@dataclass(frozen=True)
class Filter:
    entity: Entity
    field: str
    # A blank is empty text.
    keeps: Callable[[Column], Mask]


def filters(schema: Schema, params: ExportParams) -> list[Filter]:
    config, exported, found = params.export_config, sheets(schema, params), []
    for name, wanted in config.filters.items():
        if isinstance(wanted, dict):
            entity = require_entity(schema.entities, name, "exportConfig.filters")
            found += [_equal([entity], column, values) for column, values in wanted.items()]
        else:
            found.append(_equal(sorted(schema.entities, key=lambda each: each not in exported), name, wanted))
    for entity in exported:
        found += [
            _equal([entity], name, [*kept]) for name, kept in config.everywhere().items() if entity.has(name)
        ]
        if config.locale and entity.has("locale"):
            found.append(Filter(entity, "locale", partial(_serving, config.locale)))
    return found


def serves(tag: str, locale: str) -> bool:
    """`fr` and `fr-FR` each take the other's translations, and all take what has no locale."""
    return not tag or f"{tag}-".startswith(f"{locale}-") or locale.startswith(f"{tag}-")


def _serving(locale: str, tags: Column) -> Mask:
    wanted = [tag for tag in tags.unique().to_pylist() if serves(tag, locale)]
    return locate(tags, pa.array(wanted, pa.string())) >= 0


def _equal(entities: Sequence[Entity], column: str, wanted: Wanted) -> Filter:
    """On the first of these entities that has the column."""
    if not (entity := next((each for each in entities if each.has(column)), None)):
        raise BadInput(f"exportConfig.filters: no entity has the column '{column}'")
    values = wanted if isinstance(wanted, list) else [wanted]
    texts = pa.array([each if isinstance(each, str) else json.dumps(each) for each in values], pa.string())
    parsed = parse_cells(entity.field(column).type, Cells(texts), FileConventions())
    if parsed.problems is not None:
        raise BadInput(f"exportConfig.filters.{column}: {parsed.problems.drop_null()[0]}")
    asked = pc.fill_null(parsed.values, "")
    if isinstance(kind := entity.field(column).type, TextList):
        return Filter(entity, column, partial(_has_item, kind, kind.items(asked).flatten()))
    return Filter(entity, column, lambda found: locate(found, asked) >= 0)


def _has_item(kind: TextList, wanted: Column, lists: Column) -> Mask:
    """The lists that hold any of the wanted items."""
    items = kind.items(lists)
    holders = np.asarray(pc.list_parent_indices(items))[locate(items.flatten(), wanted) >= 0]
    return np.isin(np.arange(len(lists)), holders)
