"""What the mapper is told about commerce."""

from dataclasses import replace

from feedmill.domains.catalog import implied_records
from feedmill.domains.catalog.shops import akeneo, magento, shopify, woocommerce
from feedmill.domains.catalog.shops.amounts import require_amounts
from feedmill.domains.catalog.suggest_profile import suggest
from feedmill.engine.mapping.profile_registry import MappingDomain

COMMERCE = MappingDomain(
    layouts=[
        replace(each, verify=require_amounts, feed=each.feed or "catalog")
        for shop in (shopify, woocommerce, magento, akeneo)
        for each in shop.LAYOUTS
    ],
    default_feed="catalog",
    parameters={"currency": ("currency", "USD"), "locationCode": ("location", "WAREHOUSE-1")},
    essential_fields=("amount", "onHand"),
    suggest=suggest,
    add_path=implied_records.categories,
    add_spread=implied_records.spread_attributes,
)
