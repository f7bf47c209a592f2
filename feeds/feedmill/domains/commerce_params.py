"""The parameters that the catalog and inventory feeds share."""

from typing import Annotated

from pydantic import AliasChoices, BeforeValidator, Field

from feedmill.engine.export.selection import ExportConfig, ExportParams
from feedmill.engine.params import ImportParams, Names, Percent, SyncScope, read_scope

CatalogId = Annotated[
    str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$", description="The catalog within the tenant.")
]
HOLD_PRICE_PERCENT = 20


class CommerceSyncScope(SyncScope):
    location_code: Names | None = Field(
        default=None, validation_alias=AliasChoices("locationCode", "locations")
    )
    price_list_id: Names | None = Field(
        default=None, validation_alias=AliasChoices("priceListId", "priceLists")
    )


class CommerceParams(ImportParams):
    sync_scope: Annotated[CommerceSyncScope, BeforeValidator(read_scope)] = Field(
        default=CommerceSyncScope(),
        description="Where `sync` may delete: `all`, a list of entities, or an object with lists under "
        "`entities`, `locationCode` and `priceListId`.",
    )
    hold_deactivate_percent: Percent = Field(default=20, description="Of the active records deactivated.")
    hold_zero_percent: Percent = Field(
        default=20, description="Of a location's positions that have stock, set to zero."
    )
    hold_stock_percent: Percent = Field(
        default=20, description="Of the same, made negative or 500 times as large."
    )
    hold_price_percent: Percent = Field(
        default=HOLD_PRICE_PERCENT,
        description="Of the file's prices in one list and currency, moved by `holdPriceFactor`.",
    )
    hold_price_factor: float = Field(
        default=3, gt=1, le=1e9, description="The move, either way, that counts towards `holdPricePercent`."
    )
    catalog_id: CatalogId = "master"


class CommerceExportConfig(ExportConfig):
    only_attributes: Names | None = Field(default=None, description="Leave out other attributes.")

    def everywhere(self) -> dict[str, list[str]]:
        return {"attributeCode": self.only_attributes} if self.only_attributes else {}


class CommerceExportParams(ExportParams):
    export_config: CommerceExportConfig = CommerceExportConfig()
