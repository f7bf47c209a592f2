"""The files of other shop systems, as built-in profiles."""

from feedmill.domains.shops import akeneo, magento, shopify, woocommerce
from feedmill.engine.mapping.catalogue import BUILT_IN

BUILT_IN.update(
    (each.profile.profile_id, each)
    for maker in (shopify, woocommerce, magento, akeneo)
    for each in maker.FORMATS
)
