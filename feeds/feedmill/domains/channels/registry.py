"""Every channel, by name."""

from feedmill.domains.channels.ad_platforms import GOOGLE, META
from feedmill.domains.channels.channel import Channel
from feedmill.domains.channels.shops.shopify import SHOPIFY
from feedmill.domains.channels.shops.shopify_inventory import SHOPIFY_INVENTORY
from feedmill.domains.channels.shops.woocommerce import WOOCOMMERCE

CUSTOM = Channel(
    name="custom",
    title="Your own columns",
    formats=("csv", "tsv", "xlsx", "xml", "jsonl"),
    active_only="unless named",
)
CHANNELS = {
    channel.name: channel
    for channel in (
        GOOGLE,
        META,
        SHOPIFY,
        SHOPIFY_INVENTORY,
        WOOCOMMERCE,
        CUSTOM,
    )
}
