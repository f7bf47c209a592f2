"""The feeds that import and export the inventory."""

from feedmill.domains.commerce_params import CommerceExportParams, CommerceParams
from feedmill.domains.inventory.entities import INVENTORY, POSITIONS
from feedmill.domains.inventory.import_feed import InventoryImport, InventoryParams
from feedmill.engine.edit.feed import EditFeed
from feedmill.engine.edit.params import EditParams
from feedmill.engine.export.feed import ExportFeed
from feedmill.engine.rollback_feed import RollbackFeed, RollbackParams


class InventoryEditParams(EditParams, CommerceParams):
    edited_schema = INVENTORY


INVENTORY_IMPORT = InventoryImport(
    job_type="INVENTORY_MULTI_SHEET_IMPORT",
    batch_id="inventory-import",
    name="inventory",
    title="Inventory import",
    doc="Imports locations, SKUs, lots, policies, reservations, stock positions, movements and transfers.",
    service_type="inventory-import",
    params=InventoryParams,
    max_lanes=5,
    schema=INVENTORY,
    entities=(POSITIONS, *(entity for entity in INVENTORY.entities if entity is not POSITIONS)),
)
INVENTORY_EXPORT = ExportFeed(
    job_type="INVENTORY_EXPORT",
    batch_id="inventory-export",
    name="inventory",
    title="Inventory export",
    doc="Exports the inventory as a workbook or a zip of CSV files, which imports back as it is.",
    service_type="inventory-export",
    params=CommerceExportParams,
    parallel=True,
    schema=INVENTORY,
)
INVENTORY_ROLLBACK = RollbackFeed(
    job_type="INVENTORY_ROLLBACK",
    batch_id="inventory-rollback",
    name="inventory",
    title="Inventory rollback",
    doc="Takes back all that runs have written to the inventory since a moment.",
    service_type="inventory-import",
    params=RollbackParams,
    max_lanes=5,
    parallel=True,
    schema=INVENTORY,
    entities=INVENTORY.entities,
)
INVENTORY_EDIT = EditFeed(
    job_type="INVENTORY_EDIT",
    batch_id="inventory-edit",
    name="inventory",
    title="Inventory edit",
    doc="Changes the stored records that a formula chooses, with a formula for each new value.",
    service_type="inventory-import",
    params=InventoryEditParams,
    parallel=True,
    max_lanes=5,
    schema=INVENTORY,
    entities=INVENTORY.entities,
)
FEEDS = (INVENTORY_IMPORT, INVENTORY_EXPORT, INVENTORY_ROLLBACK, INVENTORY_EDIT)
