"""The files of other shop systems, as built-in profiles."""

from dataclasses import replace

from feedmill.domains.catalog.shops import akeneo, magento, shopify, woocommerce
from feedmill.domains.catalog.shops.amounts import require_amounts
from feedmill.engine.mapping.profile_registry import BUILT_IN

BUILT_IN.update(
    (each.profile.profile_id, replace(each, verify=require_amounts))
    for maker in (shopify, woocommerce, magento, akeneo)
    for each in maker.FORMATS
)
