"""The feeds that import and export the catalog."""

from feedmill.domains.catalog.entities import CATEGORIES, PIM, PRICES
from feedmill.domains.commerce_params import CatalogId, CommerceExportParams, CommerceParams
from feedmill.engine.edit.feed import EditFeed
from feedmill.engine.edit.params import EditParams
from feedmill.engine.export.feed import ExportFeed
from feedmill.engine.importing import ImportFeed
from feedmill.engine.rollback_feed import RollbackFeed, RollbackParams


class CatalogExportParams(CommerceExportParams):
    catalog_id: CatalogId = "master"

    def why_empty(self, feed_name: str) -> str:
        return f"the catalog '{self.catalog_id}' has no records. Check catalogId"


class CatalogRollbackParams(RollbackParams):
    catalog_id: CatalogId = "master"


class CatalogEditParams(EditParams, CommerceParams):
    edited_schema = PIM


CATALOG_IMPORT = ImportFeed(
    job_type="CATALOG_IMPORT",
    batch_id="pim-catalog-import",
    name="catalog",
    title="Catalog import",
    doc="Imports products, categories, attributes, SKUs, prices and media.",
    service_type="pim-import",
    params=CommerceParams,
    schema=PIM,
    entities=PIM.entities,
)
CATEGORY_IMPORT = ImportFeed(
    job_type="CATEGORY_IMPORT",
    batch_id="pim-category-import",
    name="categories",
    title="Category import",
    doc="Imports a category tree in any row order, parents first.",
    service_type="pim-import",
    params=CommerceParams,
    max_lanes=1,
    max_runtime=1800,
    schema=PIM,
    entities=(CATEGORIES,),
)
PRICE_IMPORT = ImportFeed(
    job_type="PRICE_IMPORT",
    batch_id="pim-price-import",
    name="prices",
    title="Price import",
    doc="Imports prices of stored SKUs, with price lists, quantity tiers and dated windows.",
    service_type="pim-import",
    params=CommerceParams,
    max_runtime=1800,
    schema=PIM,
    entities=(PRICES,),
)
CATALOG_EXPORT = ExportFeed(
    job_type="PIM_CATALOG_EXPORT",
    batch_id="pim-catalog-export",
    name="catalog",
    title="Catalog export",
    doc="Exports a catalog as a workbook or a zip of CSV files, which imports back as it is.",
    service_type="pim-export",
    params=CatalogExportParams,
    parallel=True,
    schema=PIM,
)
CATALOG_ROLLBACK = RollbackFeed(
    job_type="CATALOG_ROLLBACK",
    batch_id="pim-catalog-rollback",
    name="catalog",
    title="Catalog rollback",
    doc="Takes back all that runs have written to a catalog since a moment.",
    service_type="pim-import",
    params=CatalogRollbackParams,
    parallel=True,
    schema=PIM,
    entities=PIM.entities,
)
CATALOG_EDIT = EditFeed(
    job_type="CATALOG_EDIT",
    batch_id="pim-catalog-edit",
    name="catalog",
    title="Catalog edit",
    doc="Changes the stored records that a formula chooses, with a formula for each new value.",
    service_type="pim-import",
    params=CatalogEditParams,
    parallel=True,
    schema=PIM,
    entities=PIM.entities,
)
FEEDS = (CATALOG_IMPORT, CATEGORY_IMPORT, PRICE_IMPORT, CATALOG_EXPORT, CATALOG_ROLLBACK, CATALOG_EDIT)
