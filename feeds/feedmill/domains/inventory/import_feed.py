"""What an inventory import takes from outside its file: the catalog's SKUs, and the job's location."""

import re
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from feedmill.domains.catalog.entities import PIM
from feedmill.domains.commerce_params import CatalogId, CommerceParams
from feedmill.engine.file_feed import Intake
from feedmill.engine.importing import Import, ImportFeed
from feedmill.engine.mapping.drafts import Draft, MappingResult
from feedmill.engine.mapping.headers import column_of, fold
from feedmill.engine.mapping.mapped_file import MappedFile
from feedmill.engine.mapping.profile import Profile
from feedmill.engine.params import ImportParams
from feedmill.engine.validate.parse import parse_cells
from feedmill.engine.validate.planner import Planner
from feedmill.formats.sheet import Sheet, Source
from feedmill.model.arrow.cells import Cells, Column, FileConventions, blank, filled
from feedmill.model.arrow.columns import first_uses, locate, pick
from feedmill.model.arrow.strings import trimmed
from feedmill.model.entity import KEY, Entity
from feedmill.model.errors import BadInput


class InventoryParams(CommerceParams):
    location_code: str | None = Field(
        default=None, description="Where the stock is, in rows that name no location. Created if missing."
    )
    catalog_id: CatalogId = Field(default="master", description="Its SKUs can be given stock at once.")


@dataclass(frozen=True, kw_only=True)
class InventoryImport(ImportFeed):
    """An import that fills in the job's location, and creates missing SKUs that the catalog has."""

    def laid_out(self, run: Import, source: Source, asked: list[Profile], *, preview: bool = False) -> Intake:
        intake = super().laid_out(run, source, asked, preview=preview)
        location = cast(InventoryParams, run.params).location_code
        if intake.formats or not location:
            return intake
        sheets = [self._at_location(sheet, location) for sheet in intake.source.sheets]
        return replace(intake, source=replace(intake.source, sheets=sheets))

    def _at_location(self, sheet: Sheet, location: str) -> Sheet:
        """A sheet of positions with its locations written out, so that its error file has them too."""
        names = [column_of(self.schema["inventoryPositions"], header) for header in sheet.headers]
        if "onHand" not in names:
            return sheet
        headers, columns = list(sheet.headers), list(sheet.columns)
        if "locationCode" in names:
            cells = columns[at := names.index("locationCode")]
            columns[at] = replace(cells, text=pc.fill_null(trimmed(cells.text), location))
        else:
            # A column such as `Location` must be reported as a misnamed key, and not be overruled.
            if any("location" in header.lower() for header in headers):
                return sheet
            headers.insert(at := len(headers) - sheet.overflow, "locationCode")
            columns.insert(at, Cells(pa.repeat(location, len(sheet.rows))))
        return replace(sheet, headers=headers, columns=columns)

    def why_whole(self, run: Import, entity: Entity) -> str | None:
        """Every partition would create the job's location."""
        if location := cast(InventoryParams, run.params).location_code:
            codes = trimmed(pa.array([location]))
            stored = self.schema.store(run).find(self.schema["locations"], [], among=codes)
            if locate(codes, stored[KEY])[0] < 0:
                return f"the job's location '{location}' does not exist yet"
        return super().why_whole(run, entity)

    def start_mapping(self, run: Import, source: Source) -> MappedFile:
        """A shop's variant must get the id that the catalog has given it."""
        catalog = MappedFile([], self.name, (), PIM.entities, PIM.store(run), run.params)
        return replace(super().start_mapping(run, source), related=catalog)

    def checked(self, run: Import, source: Source, mapped: MappingResult, params: ImportParams) -> Planner:
        """Only a file with errors can lack a SKU or location, so an ordinary one pays for no search."""
        planner = super().checked(run, source, mapped, params)
        if params.mode not in ("update", "delete") and planner.problems.table().num_rows:
            completed = self._completed(mapped, self.start_mapping(run, source))
            if len(completed.drafts) > len(mapped.drafts):
                planner = super().checked(run, source, completed, params)
        _refuse_mistyped_locations(planner)
        return planner

    def _completed(self, mapped: MappingResult, file: MappedFile) -> MappingResult:
        """Create the SKUs that are in the catalog, and the job's location, if rows refer to them."""
        drafts, warnings = list(mapped.drafts), list(mapped.warnings)
        if (skus := self._missing(mapped, file, "skus")) and file.related:
            keys = skus.cells["skuId"].text
            found = file.related.find("skus", ["name"], among=keys)
            at = locate(keys, found[KEY])
            named = replace(skus, cells=skus.cells | {"name": Cells(pick(found["name"], at))})
            if (at >= 0).any():
                drafts.append(named.take(np.flatnonzero(at >= 0)))
        location = cast(InventoryParams, file.params).location_code
        if location and (locations := self._missing(mapped, file, "locations")):
            codes = locations.cells["locationCode"]
            at = np.flatnonzero(locate(codes.text, trimmed(pa.array([location]))) >= 0)
            if len(at):
                drafts.append(replace(locations, cells=locations.cells | {"name": codes}).take(at))
                warnings.append(f"The location '{location}' did not exist and is created")
        return replace(mapped, drafts=drafts, warnings=warnings)

    def _missing(self, mapped: MappingResult, file: MappedFile, name: str) -> Draft | None:
        """The records that rows refer to, but that are neither stored nor in the file."""
        entity = self.schema[name]
        (key,) = entity.key

        def ids(draft: Draft, field: str) -> Column:
            cells = draft.cells.get(field, Cells(blank(len(draft.origin))))
            return parse_cells(entity.field(key).type, cells, draft.conventions).values

        referring = [
            (draft.origin, ids(draft, reference.fields[0]))
            for draft in mapped.drafts
            for reference in draft.entity.references
            if reference.target == name
        ]
        if not referring:
            return None
        named = pa.concat_arrays([keys for _, keys in referring])
        listed = [ids(draft, key) for draft in mapped.drafts if draft.entity is entity]
        missing = (
            filled(named) & first_uses(named) & (locate(named, pa.concat_arrays([blank(0), *listed])) < 0)
        )
        if missing.any():
            missing &= locate(named, file.find(name, [], among=named.filter(missing))[KEY]) < 0
        if not missing.any():
            return None
        origin = np.concatenate([origin for origin, _ in referring])[missing]
        return Draft(entity, origin, {key: Cells(named.filter(missing))}, FileConventions(), owner=name)


def _refuse_mistyped_locations(planner: Planner) -> None:
    """A location that is created in passing must not be a misspelt one, whose stock would count twice."""
    records = planner.records.get("locations")
    if records is None or not (new := records.kept & records.implied & ~records.exists).any():
        return
    stored = planner.store.find(records.entity, [])[KEY].to_pylist()
    for code in records.key.filter(new).to_pylist():
        if meant := next((each for each in stored if _is_typo(code, each)), None):
            raise BadInput(
                f"locationCode: The location '{code}' does not exist, but '{meant}' does. Write that, "
                f"or first add '{code}' in a locations sheet if it is another place"
            )


def _is_typo(code: str, known: str) -> bool:
    """Numbers and short words tell places apart, as in W1 and W2, or SHOP-DE and SHOP-DK."""
    if re.findall(r"\d+", code) != re.findall(r"\d+", known):
        return False
    if fold(code) == fold(known):
        return True
    words, others = (re.findall(r"[^\W\d_]+", each.casefold()) for each in (code, known))
    differing = [pair for pair in zip(words, others, strict=False) if pair[0] != pair[1]]
    return len(words) == len(others) and len(differing) == 1 and _is_slip(*differing[0])


def _is_slip(word: str, other: str) -> bool:
    """Two letters swapped, or one wrong, added or missing, but not at either end, as in STOREA and STOREB."""
    length = max(len(word), len(other))
    start, end = (
        next(at for at in range(length) if word[::step][at : at + 1] != other[::step][at : at + 1])
        for step in (1, -1)
    )
    swapped = start + end == length - 2 and sorted(word) == sorted(other)
    one_letter = start > 0 and end > 0 and start + end >= length - 1 and abs(len(word) - len(other)) <= 1
    return length >= 4 and (swapped or one_letter)
