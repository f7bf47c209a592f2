"""What the mapper is told about commerce."""

from feedmill.domains.catalog import implied_records
from feedmill.domains.catalog.shops import akeneo, items, magento, shopify, woocommerce
from feedmill.domains.catalog.suggest_profile import suggest
from feedmill.engine.mapping.profile_registry import MappingDomain

COMMERCE = MappingDomain(
    layouts=[*shopify.LAYOUTS, *woocommerce.LAYOUTS, *magento.LAYOUTS, *akeneo.LAYOUTS, *items.LAYOUTS],
    items=items.ITEMS,
    default_feed="catalog",
    parameters={"currency": ("currency", "USD"), "locationCode": ("location", "WAREHOUSE-1")},
    essential_fields=("amount", "onHand"),
    suggest=suggest,
    add_path=implied_records.categories,
    add_spread=implied_records.spread_attributes,
)
